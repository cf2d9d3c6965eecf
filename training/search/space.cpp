#include "training/search/space.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "core/units.h"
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

/// Whether the framework has each feature that the change adds to a plain plan. It may still refuse a combination.
bool has_features(const Framework& framework, const std::function<void(Plan&)>& change) {
  Scenario job;
  job.framework.launches.lacks = framework.launches.lacks;
  job.model.experts = 2;  // without which their features are not in use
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
  for (const auto schedule : {PipelineSchedule::one_f_one_b, PipelineSchedule::zero_bubble, PipelineSchedule::dualpipev,
                              PipelineSchedule::gpipe}) {
    const bool exists = has_features(framework, [&](Plan& plan) {
      plan.pp = 2;
      plan.schedule = schedule;
    });
    if (exists && (schedule != PipelineSchedule::gpipe || found.empty())) found.push_back(schedule);
  }
  return found;
}

/// Adds a step that is the last with one saver changed, if the framework can launch that in the trial scenario.
void extend(std::vector<Savers>& ladder, Scenario& trial, auto member, auto value) {
  Savers next = ladder.back();
  next.*member = value;
  Savers::fields_of(trial.plan) = Savers::fields_of(next);
  if (!plan_fault(trial) && !launch_fault(trial)) ladder.push_back(next);
}

}  // namespace

Space::Space(Scenario scenario, std::set<std::string> held, std::optional<EmitFormat> format)
    : scenario_(std::move(scenario)), held_(std::move(held)), format_(format) {
  // These two mean something only under full recompute.
  if (scenario_.plan.recompute == Recompute::full &&
      (holds("plan.recompute_layers") || holds("plan.recompute_interval"))) {
    held_.insert("plan.recompute");
  }
  if (scenario_.plan.defer_weight_gradients && holds("plan.defer_weight_gradients")) held_.insert("plan.schedule");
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
  const auto has_for_experts = [&](auto member, auto value) {
    return scenario_.model.experts > 0 && has_features(scenario_.framework, [&](Plan& plan) {
             plan.ep = 2;
             plan.*member = value;
             if (plan.etp) std::tie(plan.tp, plan.sp) = std::tuple(2, true);
           });
  };
  has_etp_ = has_for_experts(&Plan::etp, 1);
  has_overlap_ep_ = has_for_experts(&Plan::overlap_ep, true);
  has_overlap_micro_batches_ = has_for_experts(&Plan::overlap_micro_batches, true);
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
  const auto replicas = [&](const Plan& plan) { return std::max(1, scenario_.replicas_under(plan)); };
  vary("plan.tp", &Plan::tp,
       [&](const Plan&) { return axis(&Plan::tp, std::gcd(cards, scenario_.model.heads), kMostTp); });
  vary("plan.cp", &Plan::cp, [&](const Plan& plan) {
    return axis(&Plan::cp, cards / plan.tp, std::min<int64_t>(kMostCp, train.seq / kFewestTokensOfContextRank));
  });
  vary("plan.pp", &Plan::pp,
       [&](const Plan& plan) { return axis(&Plan::pp, cards / plan.tp / plan.cp, scenario_.model.layers); });
  vary("plan.etp", &Plan::etp, [&](const Plan& plan) {
    return has_etp_ && plan.tp > 1 ? std::vector<std::optional<int>>{std::nullopt, 1}
                                   : std::vector<std::optional<int>>(1);
  });
  vary("plan.ep", &Plan::ep, [&](const Plan& plan) {
    const int among = replicas(plan) * plan.cp * std::max(1, plan.tp / plan.expert_tp());
    return axis(&Plan::ep, std::gcd(scenario_.model.experts, among), scenario_.model.experts);
  });
  vary("plan.micro_batch", &Plan::micro_batch, [&](const Plan& plan) {
    return divisors(train.global_batch / replicas(plan),
                    std::min<int64_t>(kLargestMicroBatch, kMostMicroBatchTokens * plan.cp / train.seq));
  });
  Scenario trial = scenario_;
  vary("plan.sp", &Plan::sp, [&](const Plan& plan) {
    if (plan.tp == 1) return std::vector{false};
    // Each layout costs a probe, so those that a framework refuses for their lack of sp are not listed.
    Plan with_sp = plan;
    with_sp.sp = true;
    if (!may_be_valid(with_sp, trial)) return std::vector{true, false};
    trial.plan = with_sp;
    const bool launches = !launch_fault(trial);
    trial.plan.sp = false;
    return launches && launch_fault(trial) ? std::vector{true} : std::vector{true, false};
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

  std::erase_if(plans, [&](const Plan& plan) { return !may_be_valid(plan, trial); });
  for (Plan& plan : plans) plan.overlap_tp = plan.overlap_tp && plan.tp > 1;
  return plans;
}

bool Space::may_be_valid(const Plan& plan, Scenario& trial) const {
  trial.plan = plan;
  if (!holds("plan.zero")) trial.plan.zero = 3;  // every held shard group and offload is valid under it
  trial.plan.overlap_micro_batches = false;      // which is not, and depends on the pipeline too
  return !plan_fault(trial);
}

std::vector<bool> Space::expert_overlaps(const Plan& layout) const {
  return choices("plan.overlap_ep", &Plan::overlap_ep,
                 has_overlap_ep_ && layout.ep > 1 ? std::vector{false, true} : std::vector{false});
}

std::vector<bool> Space::micro_batch_overlaps(const Plan& layout) const {
  return choices("plan.overlap_micro_batches", &Plan::overlap_micro_batches,
                 has_overlap_micro_batches_ && layout.ep > 1 ? std::vector{false, true} : std::vector{false});
}

/// Those that cut the longest stage evenly, whether or not the embedding and the head count as layers.
std::vector<int> Space::chunk_counts(const Plan& plan, const PartSeconds& parts) const {
  if (holds("plan.vpp")) return {scenario_.plan.vpp};
  if (plan.schedule != PipelineSchedule::one_f_one_b || !plan.stage_layers.empty()) return {1};
  const int64_t layers = scenario_.model.layers;
  std::set<int> counts;
  for (const int64_t slots : {layers, layers + static_cast<int64_t>(std::round(parts.ends_in_layers()))}) {
    for (const int count : divisors(ceil_div(slots, plan.pp), kMostChunks)) counts.insert(count);
  }
  return {counts.begin(), counts.end()};
}

/// The even one, and those that are balanced with and without chunks that have no layer.
std::vector<std::vector<int>> Space::stage_layouts(const Plan& plan, const PartSeconds& parts) const {
  const int64_t layers = scenario_.model.layers;
  const int chunks = plan.pp * chunks_per_stage(plan);
  std::vector<std::vector<int>> found;
  if (holds("plan.vpp") || plan.vpp == 1 || layers % chunks == 0) found.push_back(plan.stage_layers);
  if (holds("plan.stage_layers")) return found;
  for (const int fewest : {1, 0}) {
    if (int64_t{fewest} * chunks > layers) continue;
    std::vector<int> balanced = balanced_chunks(plan, parts, fewest);
    if (balanced == layers_by_chunk(plan, layers) && chunks <= layers) balanced.clear();
    if (std::ranges::count(found, balanced) == 0) found.push_back(std::move(balanced));
  }
  return found;
}

std::vector<Pipeline> Space::pipelines(const Plan& layout, const PartSeconds& parts) const {
  std::vector<Plan> plans = {layout};
  // Replaces each plan by one for each of the values that open(plan) gives.
  const auto vary = [&](auto member, auto open) {
    for (const Plan& plan : std::exchange(plans, {})) {
      for (const auto& value : open(plan)) plans.emplace_back(plan).*member = value;
    }
  };
  if (layout.pp > 1) {
    vary(&Plan::schedule, [&](const Plan&) { return schedules_; });
    vary(&Plan::vpp, [&](const Plan& plan) { return chunk_counts(plan, parts); });
    std::erase_if(plans, [](const Plan& plan) { return plan.schedule == PipelineSchedule::dualpipev && plan.vpp > 1; });
    vary(&Plan::stage_layers, [&](const Plan& plan) { return stage_layouts(plan, parts); });
    Scenario trial = scenario_;
    std::erase_if(plans, [&](const Plan& plan) { return !may_be_valid(plan, trial); });
  }
  vary(&Plan::overlap_ep, [&](const Plan& plan) { return expert_overlaps(plan); });
  vary(&Plan::overlap_micro_batches, [&](const Plan& plan) { return micro_batch_overlaps(plan); });
  std::erase_if(plans,
                [](const Plan& plan) { return overlaps_micro_batches(plan) && !can_overlap_micro_batches(plan); });
  // MindSpeed can put weight gradients off only beside its overlap of micro-batches.
  vary(&Plan::defer_weight_gradients, [&](const Plan& plan) {
    const bool is_open = plan.schedule == PipelineSchedule::dualpipev && overlaps_micro_batches(plan);
    return choices("plan.defer_weight_gradients", &Plan::defer_weight_gradients,
                   is_open ? std::vector{false, true} : std::vector{false});
  });
  std::vector<Pipeline> found;
  for (const Plan& plan : plans) Pipeline::fields_of(found.emplace_back()) = Pipeline::fields_of(plan);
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
        if ((zero > 0 || !group) && (zero == 3 || !offload.weights))
          found.push_back({zero, group, offload, scenario_.plan.overlap_dp});
      }
    }
  }
  return found;
}

/// MindSpeed has neither DualPipeV nor paired passes beside an overlapped reduction, which is then given up.
std::optional<Sharding> Space::launchable(Sharding sharding, Scenario& trial) const {
  Plan plan = trial.plan;
  const auto launches = [&] {
    sharding.apply(plan);
    set_plan(trial, plan);
    return !plan_fault(trial) && !launch_fault(trial);
  };
  if (launches()) return sharding;
  const bool may_clash = plan.schedule == PipelineSchedule::dualpipev || plan.overlap_micro_batches;
  if (!may_clash || holds("plan.overlap_dp") || !std::exchange(sharding.overlap_dp, false)) return std::nullopt;
  return launches() ? std::optional(sharding) : std::nullopt;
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

bool Space::saves_in_layers() const {
  const Plan& own = scenario_.plan;
  return (own.recompute != Recompute::full || own.recompute_layers) && own.recompute_interval == 1;
}

std::vector<Savers> Space::saver_ladder(const Plan& plan) const {
  std::vector<Savers> ladder(1);
  Savers::fields_of(ladder[0]) = Savers::fields_of(scenario_.plan);
  Scenario trial = with(plan);
  if (searches("reuse_fp32_param") && can_reuse_fp32_param(trial) && !scenario_.train.lora)
    extend(ladder, trial, &Savers::reuse_fp32_param, true);
  if (!saves_in_layers()) return ladder;
  if (searches("recompute_activation")) extend(ladder, trial, &Savers::recompute_activation, kEveryLayer);
  if (searches("recompute_norm")) extend(ladder, trial, &Savers::recompute_norm, kEveryLayer);
  return ladder;
}

std::vector<Savers> Space::block_saver_ladder(const Plan& plan, const Savers& others) const {
  const bool has_experts = scenario_.model.experts > 0 && !holds("plan.recompute_experts");
  const bool has_latents = scenario_.model.latent && !holds("plan.recompute_latent");
  if (!saves_in_layers() || (!has_experts && !has_latents)) return {};
  std::vector<Savers> ladder = {others};
  ladder[0].recompute_activation = scenario_.plan.recompute_activation;
  ladder[0].recompute_norm = scenario_.plan.recompute_norm;
  Scenario trial = with(plan);
  if (has_latents) extend(ladder, trial, &Savers::recompute_latent, LatentRecompute::up);
  if (has_experts) extend(ladder, trial, &Savers::recompute_experts, ExpertRecompute::level0);
  if (ladder.size() > 1 && searches("recompute_norm")) extend(ladder, trial, &Savers::recompute_norm, kEveryLayer);
  if (has_experts) extend(ladder, trial, &Savers::recompute_experts, ExpertRecompute::level1);
  if (has_latents) extend(ladder, trial, &Savers::recompute_latent, LatentRecompute::all);
  if (has_experts) extend(ladder, trial, &Savers::recompute_experts, ExpertRecompute::all);
  ladder.erase(ladder.begin());
  return ladder;
}

std::vector<RecomputeLevels> Space::recompute_levels(const Plan& plan) const {
  const std::vector<RecomputeLevels> plains = plain_levels(plan);
  std::vector<RecomputeLevels> found;
  Scenario trial = with(plan);
  const auto suits_full_recompute = [&](const Savers& savers) {
    RecomputeLevel{Recompute::full, {}, savers}.apply(trial.plan);
    return !launch_fault(trial);
  };
  const auto add_lists = [&](const std::vector<Savers>& ladder) {
    for (const RecomputeLevels& plain : plains) {
      found.emplace_back();
      for (const Savers& savers : ladder) found.back().push_back({plain[0].mode, plain[0].layers, savers});
      if (plain.size() == 1) continue;
      const auto most = std::find_if(ladder.rbegin(), ladder.rend(), suits_full_recompute);
      if (most == ladder.rend()) continue;
      // With fewer savers than the levels before them, these may take more memory than those.
      if (most != ladder.rbegin()) found.emplace_back();
      for (const RecomputeLevel& level : std::span(plain).subspan(1))
        found.back().push_back({level.mode, level.layers, *most});
    }
  };
  const std::vector<Savers> ladder = saver_ladder(plan);
  add_lists(ladder);
  if (const std::vector<Savers> blocks = block_saver_ladder(plan, ladder.back()); !blocks.empty()) add_lists(blocks);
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
