#include "training/search/space.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "scenario/files/usual_framework.h"
#include "scenario/plan_change.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/plan_rules.h"
#include "training/edits/catalogue.h"

namespace shardlab::search {
namespace {

constexpr int kMostTp = 16;
constexpr int kMostCp = 64;
constexpr int64_t kFewestTokensOfContextRank = 1024;
constexpr int kMostChunks = 10;
constexpr int kLargestMicroBatch = 64;
constexpr int64_t kMostMicroBatchTokens = 65'536;

std::vector<int> divisors(int64_t number, int64_t most) {
  std::vector<int> found = {1};
  for (int each = 2; each <= std::min(most, number); ++each) {
    if (number % each == 0) found.push_back(each);
  }
  return found;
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

/// Whether the framework has each feature that the change adds to a plain plan. It may still refuse a combination.
bool has_features(const Framework& framework, const std::function<void(Plan&)>& change) {
  Scenario job;
  job.framework.launches.lacks = framework.launches.lacks;
  job.plan.flash = false;
  while (job.plan.zero < 3 && launch_fault(job)) ++job.plan.zero;
  change(job.plan);
  return !launch_fault(job);
}

/// The values of a key that the catalogue offers and the framework has.
template <typename T>
std::vector<T> offered_values(const Scenario& scenario, const char* key, T Plan::*member) {
  std::vector<T> values;
  for (const Plan& offered : plans_varying(scenario, key)) {
    const T& value = offered.*member;
    if (has_features(scenario.framework, [&](Plan& plan) { plan.*member = value; })) values.push_back(value);
  }
  return values;
}

/// MindSpeed's guide offers it on Atlas A2 alone, whose eight cards share one mesh.
bool has_mc2(const CardSpec& card) {
  constexpr int kMeshCards = 8;
  return card.card_links.size() == 1 && card.card_links[0].wiring == Wiring::mesh &&
         card.card_links[0].cards == kMeshCards;
}

/// GPipe has the bubble of 1F1B and holds every micro-batch, so it is only for a framework that has nothing else.
std::vector<PipelineSchedule> useful_schedules(const Framework& framework) {
  std::vector<PipelineSchedule> found;
  for (const auto schedule : {PipelineSchedule::one_f_one_b, PipelineSchedule::zero_bubble, PipelineSchedule::gpipe}) {
    const bool exists = has_features(framework, [&](Plan& plan) {
      plan.pp = 2;
      plan.schedule = schedule;
    });
    if (exists && (schedule != PipelineSchedule::gpipe || found.empty())) found.push_back(schedule);
  }
  return found;
}

}  // namespace

Space::Space(Scenario scenario, std::set<std::string> held, std::optional<EmitFormat> format)
    : scenario_(std::move(scenario)), held_(std::move(held)), format_(format) {
  // These two mean something only under full recompute.
  if (scenario_.plan.recompute == Recompute::full &&
      (holds("plan.recompute_layers") || holds("plan.recompute_interval"))) {
    held_.insert("plan.recompute");
  }
  set_plan(scenario_, plainest_plan(scenario_.plan, held_));
  // These two only take work away.
  const bool accumulates_apart = scenario_.framework.memory.weight_gradients == WeightGradients::per_op;
  if (searches("fuse_accumulation") && accumulates_apart && !scenario_.train.lora)
    scenario_.plan.fuse_accumulation = true;
  if (scenario_.plan.dispatcher == Dispatcher::allgather && !holds("plan.dispatcher") &&
      !scenario_.leaves_out("--moe-allgather-overlap-comm")) {
    scenario_.plan.dispatcher = Dispatcher::alltoall;
  }
  schedules_ = choices("plan.schedule", &Plan::schedule, useful_schedules(scenario_.framework));
  const auto offered = [&](const char* key, auto member) {
    return holds(key) ? std::vector{scenario_.plan.*member} : offered_values(scenario_, key, member);
  };
  zero_stages_ = offered("plan.zero", &Plan::zero);
  recompute_modes_ = offered("plan.recompute", &Plan::recompute);
  offloads_ = offered("plan.offload", &Plan::offload);
  // The weights are the smallest part of the state, so they leave the card only after the optimizer.
  std::erase_if(offloads_, [&](Offload each) { return each.weights && !each.optimizer && !holds("plan.offload"); });
}

std::optional<std::string> Space::obstacle_to(const Scenario& scenario) const {
  if (const auto fault = plan_fault(scenario)) return fault->reason;
  if (auto fault = launch_fault(scenario)) return fault;
  if (const Framework& own = scenario.framework; !own.is_named && usual_framework(scenario) != own.name) {
    return "this plan would run under " + usual_framework(scenario);
  }
  return format_ ? emit_fault(scenario, *format_) : std::nullopt;
}

Scenario Space::with(const Plan& plan) const {
  Scenario changed = scenario_;
  set_plan(changed, plan);
  return changed;
}

bool Space::searches(const std::string& extra) const {
  return offers_extra(scenario_.framework, extra) && !holds("plan." + extra);
}

std::vector<ContextStyle> Space::context_styles(const Plan& plan) const {
  if (plan.cp == 1) return {ContextStyle::ring};
  std::vector styles = {ContextStyle::ring, ContextStyle::ulysses};
  if (searches("hybrid")) styles.push_back(ContextStyle::hybrid);
  if (searches("allgather")) styles.push_back(ContextStyle::allgather);
  return styles;
}

std::vector<Plan> Space::layouts() const {
  const int cards = scenario_.cluster.cards;
  const Train& train = scenario_.train;
  std::vector<Plan> plans = {scenario_.plan};
  // Replaces each plan by one for each of the values that open(plan) gives.
  const auto vary = [&](const char* key, auto member, auto open) {
    for (const Plan& plan : std::exchange(plans, {})) {
      for (const auto value : choices(key, member, open(plan))) plans.emplace_back(plan).*member = value;
    }
  };
  const auto axis = [&](int Plan::*member, int64_t among, int64_t most) {
    const auto has_axis = [&](ContextStyle style) {
      return has_features(scenario_.framework,
                          [&](Plan& plan) { std::tie(plan.*member, plan.cp_style) = std::tuple(2, style); });
    };
    const bool exists =
        member == &Plan::pp ? !schedules_.empty() : has_axis(ContextStyle::ring) || has_axis(ContextStyle::ulysses);
    return divisors(among, exists ? most : 1);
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
    return divisors(train.global_batch / replicas(plan),
                    std::min<int64_t>(kLargestMicroBatch, kMostMicroBatchTokens * plan.cp / train.seq));
  });
  vary("plan.sp", &Plan::sp, [](const Plan& plan) {
    return plan.tp > 1 ? std::vector{true, false} : std::vector{false};
  });
  vary("plan.cp_style", &Plan::cp_style, [&](const Plan& plan) { return context_styles(plan); });
  // Both keep their inner group within a node.
  const auto inner_sizes = [&](const Plan& plan) {
    return divisors(plan.cp, std::min(plan.cp / 2, scenario_.cluster.cards_per_node / plan.tp));
  };
  vary("plan.ulysses_degree", &Plan::ulysses_degree, [&](const Plan& plan) {
    const std::vector<int> sizes = inner_sizes(plan);
    return plan.cp_style == ContextStyle::hybrid ? std::vector(sizes.begin() + 1, sizes.end()) : std::vector{2};
  });
  vary("plan.cp_window", &Plan::cp_window, [&](const Plan& plan) {
    const int window = inner_sizes(plan).back();
    const bool leaves_node =
        plan.cp_style == ContextStyle::ring && plan.tp * plan.cp > scenario_.cluster.cards_per_node;
    return searches("cp_window") && leaves_node && window > 1 ? std::vector{1, window} : std::vector{1};
  });
  vary("plan.overlap_tp", &Plan::overlap_tp, [&](const Plan& plan) {
    const bool is_open =
        offers_extra(scenario_.framework, "overlap_pieces") && plan.sp && has_mc2(scenario_.cluster.card);
    return is_open ? std::vector{true, false} : std::vector{plan.overlap_tp};
  });
  vary("plan.loss_chunk", &Plan::loss_chunk, [&](const Plan& plan) {
    const bool is_open = searches("loss_chunk") && plan.tp * plan.cp == 1 && train.seq > kUsualLossChunk;
    return is_open ? std::vector{0, kUsualLossChunk} : std::vector{0};
  });

  Scenario trial = scenario_;
  std::erase_if(plans, [&](const Plan& plan) {
    trial.plan = plan;
    if (!holds("plan.zero")) trial.plan.zero = 3;  // every held shard group and offload is valid under it
    return plan_fault(trial).has_value();
  });
  for (Plan& plan : plans) plan.overlap_tp = plan.overlap_tp && plan.tp > 1;
  return plans;
}

std::vector<Pipeline> Space::pipelines(const Plan& layout, double tower_layers, double head_layers) const {
  if (layout.pp == 1) return {{layout.schedule, layout.vpp, layout.stage_layers}};
  const auto layers = static_cast<int>(scenario_.model.layers);
  const int64_t micro_batches = with(layout).micro_batches();
  std::vector<int> balanced = balanced_layers(layers, layout.pp, tower_layers, head_layers);
  const bool rebalances = !holds("plan.stage_layers") && balanced != layers_by_stage(layout, layers);
  std::vector<Pipeline> found;
  for (const PipelineSchedule schedule : schedules_) {
    const bool interleaves = schedule == PipelineSchedule::one_f_one_b && layers % layout.pp == 0 &&
                             micro_batches % layout.pp == 0 && layout.stage_layers.empty();
    for (const int vpp : choices("plan.vpp", &Plan::vpp, divisors(layers / layout.pp, interleaves ? kMostChunks : 1))) {
      found.push_back({schedule, vpp, layout.stage_layers});
      if (rebalances && vpp == 1) found.push_back({schedule, vpp, balanced});
    }
  }
  return found;
}

std::vector<Sharding> Space::shardings(const Plan& layout, bool offloading) const {
  const int copies = scenario_.cluster.cards / layout.tp / layout.pp;
  // Hybrid sharding, over the copies in one node and over those in eight.
  std::vector<std::optional<int>> groups = {std::nullopt};
  for (const int nodes : {1, 8}) {
    const int cards = nodes * scenario_.cluster.cards_per_node;
    const int size = std::gcd(copies, cards / std::gcd(layout.tp, cards));
    if (size > 1 && size < copies && groups.back() != size) groups.emplace_back(size);
  }
  std::vector<Sharding> found;
  for (const int zero : zero_stages_) {
    for (const std::optional<int> group : choices("plan.shard_group", &Plan::shard_group, groups)) {
      for (const Offload offload : offloading ? offloads_ : std::vector{scenario_.plan.offload}) {
        if ((zero > 0 || !group) && (zero == 3 || !offload.weights)) found.push_back({zero, group, offload});
      }
    }
  }
  return found;
}

std::vector<RecomputeLevels> Space::plain_levels(const Plan& plan) const {
  // Whoever asks for full recompute and gives no count means every layer.
  if (holds("plan.recompute")) return {{{scenario_.plan.recompute, scenario_.plan.recompute_layers}}};
  const bool counts = !holds("plan.recompute_layers") && has_features(scenario_.framework, [](Plan& partial) {
    RecomputeLevel{Recompute::full, 1}.apply(partial);
  });
  std::vector<RecomputeLevels> found(1);
  for (const Recompute mode : recompute_modes_) {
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

std::vector<Savers> Space::saver_ladder(const Plan& plan) const {
  const Plan& own = scenario_.plan;
  std::vector<Savers> ladder(1);
  Savers::fields_of(ladder[0]) = Savers::fields_of(own);
  const auto add = [&](bool is_open, auto member, auto value) {
    if (is_open) ladder.emplace_back(ladder.back()).*member = value;
  };
  const bool saves_layers = (own.recompute != Recompute::full || own.recompute_layers) && own.recompute_interval == 1;
  add(searches("reuse_fp32_param") && can_reuse_fp32_param(with(plan)) && !scenario_.train.lora,
      &Savers::reuse_fp32_param, true);
  add(searches("recompute_activation") && saves_layers, &Savers::recompute_activation, kEveryLayer);
  add(searches("recompute_norm") && saves_layers, &Savers::recompute_norm, kEveryLayer);
  return ladder;
}

std::vector<RecomputeLevels> Space::recompute_levels(const Plan& plan) const {
  const std::vector<Savers> ladder = saver_ladder(plan);
  std::vector<RecomputeLevels> found;
  for (const RecomputeLevels& plain : plain_levels(plan)) {
    RecomputeLevels& levels = found.emplace_back();
    for (const Savers& savers : ladder) levels.push_back({plain[0].mode, plain[0].layers, savers});
    for (const RecomputeLevel& level : std::span(plain).subspan(1))
      levels.push_back({level.mode, level.layers, ladder.back()});
  }
  if (!searches("recompute_in_advance") || plan.vpp == 1 || scenario_.model.layers != int64_t{plan.pp} * plan.vpp)
    return found;
  RecomputeLevels advanced = found.front();
  std::erase_if(advanced, [](const RecomputeLevel& level) { return level.mode != Recompute::full; });
  for (RecomputeLevel& level : advanced) level.savers.recompute_in_advance = true;
  if (!advanced.empty()) found.push_back(std::move(advanced));
  return found;
}

std::vector<RecomputeLevels> Space::swapping_levels(const Plan& plan) const {
  const RecomputeLevel first = plain_levels(plan).front().front();
  if (!searches("swap_attention") || first.mode == Recompute::full) return {};
  const std::vector<Savers> ladder = saver_ladder(plan);
  RecomputeLevels levels = {{first.mode, {}, ladder.back()}};
  levels[0].savers.swap_attention = kEveryLayer;
  if (holds("plan.recompute_mlp")) return {levels};
  // A layer that recomputes its MLP takes neither of the other two.
  Savers& most = levels.emplace_back(levels[0]).savers;
  most.recompute_mlp = kEveryLayer;
  most.recompute_activation = ladder[0].recompute_activation;
  most.recompute_norm = ladder[0].recompute_norm;
  return {levels};
}

}  // namespace shardlab::search
