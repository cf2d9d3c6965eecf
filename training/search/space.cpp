#include "training/search/space.h"

#include <algorithm>
#include <numeric>

#include "scenario/files/usual_framework.h"
#include "scenario/plan_change.h"
#include "scenario/plan_layers.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/plan_rules.h"

namespace shardlab::search {
namespace {

constexpr int kMostTp = 16;
constexpr int kMostCp = 64;
constexpr int64_t kFewestTokensOfContextRank = 1024;
constexpr int kMostChunks = 10;
constexpr int kLargestMicroBatch = 64;
constexpr int64_t kMostMicroBatchTokens = 65'536;

std::vector<int> divisors(int64_t number, int64_t most) {
  std::vector<int> found;
  for (int each = 1; each <= std::clamp<int64_t>(most, 1, number); ++each) {
    if (number % each == 0) found.push_back(each);
  }
  return found;
}

/// Replaces each plan by one for each of the values that options(plan) gives.
template <typename T, typename Options>
void branch(std::vector<Plan>& plans, T Plan::*member, Options options) {
  std::vector<Plan> branched;
  for (const Plan& plan : plans) {
    for (const T value : options(plan)) branched.emplace_back(plan).*member = value;
  }
  plans = std::move(branched);
}

/// Each layer in turn goes to the stage with the least work. Of equals the last takes it: it holds the fewest
/// micro-batches.
std::vector<int> balanced_layers(int layers, int stages, double tower_layers, double head_layers) {
  std::vector<int> counts(stages, 1);
  const auto work = [&](int stage) {
    return counts[stage] + (stage == 0 ? tower_layers : 0) + (stage == stages - 1 ? head_layers : 0);
  };
  for (int placed = stages; placed < layers; ++placed) {
    int lightest = 0;
    for (int stage = 1; stage < stages; ++stage) lightest = work(stage) <= work(lightest) ? stage : lightest;
    ++counts[lightest];
  }
  return counts;
}

}  // namespace

const std::vector<std::string>& searched_keys() {
  static const std::vector<std::string> keys = {
      "plan.tp",          "plan.sp",          "plan.cp",        "plan.cp_style",         "plan.ep",
      "plan.pp",          "plan.vpp",         "plan.schedule",  "plan.stage_layers",     "plan.zero",
      "plan.shard_group", "plan.micro_batch", "plan.recompute", "plan.recompute_layers", "plan.offload"};
  return keys;
}

void apply(const Pipeline& pipeline, Plan& plan) {
  plan.schedule = pipeline.schedule;
  plan.vpp = pipeline.vpp;
  plan.stage_layers = pipeline.stage_layers;
}

void apply(const Sharding& sharding, Plan& plan) {
  plan.zero = sharding.zero;
  plan.shard_group = sharding.shard_group;
  plan.offload = sharding.offload;
}

void apply(const Rung& rung, Plan& plan) {
  plan.recompute = rung.recompute;
  plan.recompute_layers = rung.layers;
}

int complexity(const Plan& plan) {
  const auto features = std::to_array<bool>({plan.tp > 1, plan.cp > 1, plan.ep > 1, plan.pp > 1, plan.vpp > 1,
                                             plan.schedule != PipelineSchedule::one_f_one_b, !plan.stage_layers.empty(),
                                             plan.shard_group.has_value(), plan.recompute != Recompute::none,
                                             plan.offload.optimizer, plan.offload.weights, plan.offload.activations});
  return plan.zero + static_cast<int>(std::ranges::count(features, true));
}

std::optional<std::string> Space::obstacle_to(const Scenario& scenario) const {
  if (const auto fault = plan_fault(scenario)) return fault->reason;
  if (auto fault = launch_fault(scenario)) return fault;
  if (const Framework& own = scenario.framework; !own.is_named && usual_framework(scenario) != own.name) {
    return "this plan would run under " + usual_framework(scenario);
  }
  return format_ ? emit_fault(scenario, *format_) : std::nullopt;
}

Space::Space(Scenario scenario, std::set<std::string> held, std::optional<EmitFormat> format)
    : scenario_(std::move(scenario)), held_(std::move(held)), format_(format) {
  Plan plan = scenario_.plan;
  const auto open = [&](const char* key, auto member) {
    if (!holds(key)) plan.*member = Plan{}.*member;
  };
  // These two mean something only under full recompute.
  if (plan.recompute == Recompute::full && (holds("plan.recompute_layers") || holds("plan.recompute_interval"))) {
    held_.insert("plan.recompute");
  }
  for (const auto& [key, member] : {std::pair{"plan.tp", &Plan::tp},
                                    {"plan.cp", &Plan::cp},
                                    {"plan.ep", &Plan::ep},
                                    {"plan.pp", &Plan::pp},
                                    {"plan.vpp", &Plan::vpp},
                                    {"plan.zero", &Plan::zero},
                                    {"plan.micro_batch", &Plan::micro_batch},
                                    {"plan.recompute_interval", &Plan::recompute_interval}}) {
    open(key, member);
  }
  open("plan.sp", &Plan::sp);
  open("plan.cp_style", &Plan::cp_style);
  open("plan.schedule", &Plan::schedule);
  open("plan.stage_layers", &Plan::stage_layers);
  open("plan.shard_group", &Plan::shard_group);
  open("plan.regather_group", &Plan::regather_group);
  open("plan.recompute", &Plan::recompute);
  open("plan.recompute_layers", &Plan::recompute_layers);
  open("plan.offload", &Plan::offload);
  set_plan(scenario_, plan);
}

Scenario Space::with(const Plan& plan) const {
  Scenario changed = scenario_;
  set_plan(changed, plan);
  return changed;
}

template <typename Change>
bool Space::can_launch(Change change) const {
  Scenario changed;
  changed.framework.launches.lacks = scenario_.framework.launches.lacks;
  changed.plan.flash = false;
  for (int& zero = changed.plan.zero; zero < 3 && launch_fault(changed);) ++zero;
  change(changed.plan);
  return !launch_fault(changed);
}

std::vector<Plan> Space::frames() const {
  const int cards = scenario_.cluster.cards;
  const Train& train = scenario_.train;
  std::vector<Plan> plans = {scenario_.plan};
  const auto vary = [&](const char* key, auto member, auto open) {
    branch(plans, member, [&](const Plan& plan) { return choices(key, member, open(plan)); });
  };
  const auto axis = [&](int Plan::*member, int64_t among, int64_t most) {
    const bool exists = member == &Plan::pp
                            ? !schedules().empty()
                            : can_launch([&](Plan& plan) { plan.*member = 2; }) || can_launch([&](Plan& plan) {
                                plan.*member = 2;
                                plan.cp_style = ContextStyle::ulysses;
                              });
    return divisors(std::max<int64_t>(1, among), exists ? most : 1);
  };
  const auto replicas = [&](const Plan& plan) { return std::max(1, cards / plan.tp / plan.cp / plan.pp); };
  vary("plan.tp", &Plan::tp,
       [&](const Plan&) { return axis(&Plan::tp, std::gcd(cards, scenario_.model.heads), kMostTp); });
  vary("plan.cp", &Plan::cp, [&](const Plan& plan) {
    return axis(&Plan::cp, cards / plan.tp, std::min<int64_t>(kMostCp, train.seq / kFewestTokensOfContextRank));
  });
  vary("plan.pp", &Plan::pp,
       [&](const Plan& plan) { return axis(&Plan::pp, cards / plan.tp / plan.cp, scenario_.model.layers); });
  vary("plan.ep", &Plan::ep, [&](const Plan& plan) {
    return axis(&Plan::ep, std::gcd(scenario_.model.experts, replicas(plan) * plan.cp), scenario_.model.experts);
  });
  vary("plan.micro_batch", &Plan::micro_batch, [&](const Plan& plan) {
    return divisors(std::max<int64_t>(1, train.global_batch / replicas(plan)),
                    std::min<int64_t>(kLargestMicroBatch, kMostMicroBatchTokens * plan.cp / train.seq));
  });
  vary("plan.sp", &Plan::sp, [](const Plan& plan) {
    return plan.tp > 1 ? std::vector{true, false} : std::vector{false};
  });
  vary("plan.cp_style", &Plan::cp_style, [](const Plan& plan) {
    return plan.cp > 1 ? std::vector{ContextStyle::ring, ContextStyle::ulysses} : std::vector{ContextStyle::ring};
  });

  Scenario trial = scenario_;
  std::erase_if(plans, [&](const Plan& plan) {
    trial.plan = plan;
    if (!holds("plan.zero")) trial.plan.zero = 3;  // which every held shard group and offload is valid under
    return plan_fault(trial).has_value();
  });
  for (Plan& plan : plans) plan.overlap_tp = plan.overlap_tp && plan.tp > 1;
  return plans;
}

std::vector<PipelineSchedule> Space::schedules() const {
  std::vector<PipelineSchedule> open;
  for (const auto schedule : {PipelineSchedule::one_f_one_b, PipelineSchedule::zero_bubble, PipelineSchedule::gpipe}) {
    const bool exists = can_launch([&](Plan& plan) {
      plan.pp = 2;
      plan.schedule = schedule;
    });
    // GPipe has the bubble of 1F1B and holds every micro-batch, so it is only for a framework that has nothing else.
    if (exists && (schedule != PipelineSchedule::gpipe || open.empty())) open.push_back(schedule);
  }
  return choices("plan.schedule", &Plan::schedule, open);
}

std::vector<Pipeline> Space::pipelines(const Plan& frame, double tower_layers, double head_layers) const {
  if (frame.pp == 1) return {{frame.schedule, frame.vpp, frame.stage_layers}};
  const auto layers = static_cast<int>(scenario_.model.layers);
  const int64_t micro_batches = with(frame).micro_batches();
  std::vector<int> balanced = balanced_layers(layers, frame.pp, tower_layers, head_layers);
  const bool rebalances = !holds("plan.stage_layers") && balanced != layers_by_stage(frame, layers);
  std::vector<Pipeline> found;
  for (const PipelineSchedule schedule : schedules()) {
    const bool interleaves = schedule == PipelineSchedule::one_f_one_b && layers % frame.pp == 0 &&
                             micro_batches % frame.pp == 0 && frame.stage_layers.empty();
    for (const int vpp : choices("plan.vpp", &Plan::vpp, divisors(layers / frame.pp, interleaves ? kMostChunks : 1))) {
      found.push_back({schedule, vpp, frame.stage_layers});
      if (rebalances && vpp == 1) found.push_back({schedule, vpp, balanced});
    }
  }
  return found;
}

std::vector<Sharding> Space::shardings(const Plan& frame, bool offloading) const {
  const int copies = scenario_.cluster.cards / frame.tp / frame.pp;
  // One node's share of the copies, and eight nodes'.
  std::vector<std::optional<int>> groups = {std::nullopt};
  for (const int nodes : {1, 8}) {
    const int cards = nodes * scenario_.cluster.cards_per_node;
    const int size = std::gcd(copies, cards / std::gcd(frame.tp, cards));
    if (size > 1 && size < copies && groups.back() != size) groups.emplace_back(size);
  }
  std::vector<Offload> offloads = {{}};
  if (offloading) {
    offloads.insert(
        offloads.end(),
        {{true, false, false}, {false, false, true}, {true, false, true}, {true, true, false}, {true, true, true}});
  }
  std::vector<Sharding> found;
  for (const int zero : choices("plan.zero", &Plan::zero, {0, 1, 2, 3})) {
    for (const std::optional<int> group : choices("plan.shard_group", &Plan::shard_group, groups)) {
      for (const Offload offload : choices("plan.offload", &Plan::offload, offloads)) {
        if ((zero > 0 || !group) && (zero == 3 || !offload.weights)) found.push_back({zero, group, offload});
      }
    }
  }
  return found;
}

std::vector<Recompute> Space::recompute_modes() const {
  std::vector<Recompute> open = {Recompute::none};
  for (const Recompute mode : {Recompute::selective, Recompute::full}) {
    // Flash attention keeps no scores, which are all that selective recompute would save.
    if (mode == Recompute::selective && scenario_.plan.flash) continue;
    if (can_launch([&](Plan& plan) { plan.recompute = mode; })) open.push_back(mode);
  }
  return choices("plan.recompute", &Plan::recompute, open);
}

std::vector<Ladder> Space::ladders(const Plan& plan) const {
  // Whoever asks for full recompute and gives no count means every layer.
  if (holds("plan.recompute")) return {{{scenario_.plan.recompute, scenario_.plan.recompute_layers}}};
  const bool counts = !holds("plan.recompute_layers") && can_launch([](Plan& partial) {
    partial.recompute = Recompute::full;
    partial.recompute_layers = 1;
  });
  std::vector<Ladder> found(1);
  for (const Recompute mode : recompute_modes()) {
    // Recompute leaves less to offload, and so may even save time.
    if (mode == Recompute::selective || (mode == Recompute::full && plan.offload.activations)) {
      found.push_back({{mode}});
      continue;
    }
    const int most = std::ranges::max(layers_by_stage(plan, scenario_.model.layers));
    for (int layers = 1; mode == Recompute::full && counts && layers < most; ++layers) {
      found.front().push_back({mode, layers});
    }
    found.front().push_back({mode});
  }
  return found;
}

}  // namespace shardlab::search
