#include "training/edits/catalogue.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/units.h"
#include "frameworks/emit.h"
#include "scenario/plan_change.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/plan_rules.h"
#include "scenario/rules/rules.h"

namespace shardlab {
namespace {

constexpr int kMostStages = 32;
constexpr int kMostCardDoublings = 8;

/// Where an entry writes its edits. They may be invalid or unlaunchable, which try_edit() finds out.
struct Offers {
  const Scenario& job;
  std::string key;
  const Plan& plan = job.plan;
  int copies = job.replicas() * plan.cp;  ///< the cards that hold the same weights, over which ZeRO shards
  Alternatives edits;

  [[nodiscard]] std::string setting(const auto& typed) const { return fmt::format("{}={}", key, typed); }

  void add(Names settings, std::string outcome, const std::function<void(Plan&)>& change) {
    edits.push_back({std::move(settings), std::move(outcome), change});
  }
  void add(Names settings, std::string outcome, const std::function<void(Scenario&)>& change) {
    edits.push_back({.settings = std::move(settings), .outcome = std::move(outcome), .change_other_keys = change});
  }
  /// Sets the entry's key to `value`, which a user writes as `typed`.
  void set_if(bool helps, auto member, auto value, const auto& typed, std::string outcome = {}) {
    if (helps) add({setting(typed)}, std::move(outcome), [=](Plan& changed) { changed.*member = value; });
  }
};

template <bool Plan::*Switch>
void switch_on(Offers& offers) {
  offers.set_if(!(offers.plan.*Switch), Switch, true, true);
}

/// A stage that the framework cannot launch may also give way to a lower one.
void change_zero_stage(Offers& offers) {
  const int own = offers.plan.zero;
  for (int stage = own > 0 && launch_fault(offers.job) ? 0 : own; stage <= 3; ++stage) {
    const std::string outcome = stage > own && offers.copies > 1 ? fmt::format("ZeRO is now at stage {}", stage) : "";
    offers.set_if(stage != own, &Plan::zero, stage, stage, outcome);
  }
}

void recompute_more(Offers& offers) {
  constexpr const char* kEveryLayer = "every layer is now recomputed";
  const Plan& plan = offers.plan;
  // Flash attention keeps no scores, which are all that selective recompute would save.
  offers.set_if(plan.recompute == Recompute::none && !plan.flash, &Plan::recompute, Recompute::selective, "selective",
                "the attention core is now recomputed");
  offers.set_if(plan.recompute != Recompute::full, &Plan::recompute, Recompute::full, "full", kEveryLayer);
  if (!plan.recompute_layers) return;
  if (const int all = std::ranges::max(layers_by_stage(plan, offers.job.model.layers)); *plan.recompute_layers < all) {
    offers.add({fmt::format("plan.recompute_layers={}", all)}, "", [=](Plan& to) { to.recompute_layers = all; });
  }
  // A recovery drops the count, which a later change of pp could make invalid.
  offers.add({}, kEveryLayer, [](Plan& to) { to.recompute_layers.reset(); });
}

bool keeps_some_layers(const Plan& plan) { return plan.recompute != Recompute::full || plan.recompute_layers; }

/// MindSpeed's savers that cost little time: each alone, and then all of them.
void use_cheap_savers(Offers& offers) {
  const Plan& plan = offers.plan;
  Alternatives& edits = offers.edits;
  const auto offer = [&](const char* name, bool helps, auto member, auto value, const auto& typed) {
    if (!helps || !offers_extra(offers.job.framework, name)) return;
    offers.add({fmt::format("plan.{}={}", name, typed)}, "", [=](Plan& to) { to.*member = value; });
    if (!try_edit(offers.job, edits.back())) edits.pop_back();
  };
  offer("reuse_fp32_param", !plan.reuse_fp32_param && !offers.job.train.lora, &Plan::reuse_fp32_param, true, true);
  offer("recompute_activation", keeps_some_layers(plan) && plan.recompute_activation < kEveryLayer,
        &Plan::recompute_activation, kEveryLayer, true);
  offer("loss_chunk", plan.loss_chunk == 0 && offers.job.train.seq > kUsualLossChunk, &Plan::loss_chunk,
        kUsualLossChunk, kUsualLossChunk);
  if (edits.size() < 2) return;
  Names settings;
  for (const PlanEdit& edit : edits) settings.push_back(edit.settings.front());
  offers.add(settings, "", [each = edits](Plan& to) {
    for (const PlanEdit& edit : each) edit.change_plan(to);
  });
}

/// Each remedy is compiled, so remedies take only the two largest divisors, and 1.
void shrink_micro_batch(Offers& offers) {
  for (int size = offers.plan.micro_batch / 2, divisors = 0; size >= 1; --size) {
    const bool is_remedy = offers.plan.micro_batch % size == 0 && (++divisors <= 2 || size == 1);
    offers.add(is_remedy ? Names{offers.setting(size)} : Names{}, fmt::format("the micro-batch is now {}", size),
               [=](Plan& to) { to.micro_batch = size; });
  }
}

/// The Trainer shards the weights as it loads them only under ZeRO-3. Below that it can stage them on the host.
void load_less(Offers& offers) {
  const bool loads_whole = loading_follows_zero(offers.job) && offers.plan.zero < 3;
  const LoadMode mode = loads_whole ? LoadMode::host : LoadMode::sharded;
  if (offers.job.load.weights == mode || offers.job.load.weights == LoadMode::sharded) return;
  // As under --set, the key then no longer follows the plan.
  offers.add({offers.setting(loads_whole ? "host" : "sharded")}, "", [=, key = offers.key](Scenario& job) {
    std::erase_if(job.plan_followers, [&](const PlanFollower& follower) { return follower.key == key; });
    job.imported.erase(key);
    job.stated.insert(key);
    job.load.weights = mode;
  });
}

void recompute_vision_tower(Offers& offers) {
  const bool trains_tower = offers.job.model.vision && !offers.job.train.freeze.vision;
  offers.set_if(trains_tower && !recomputes_tower(offers.plan), &Plan::recompute_vision, true, true);
}

void use_sequence_parallelism(Offers& offers) {
  if (offers.plan.tp > 1 && offers.job.train.seq / offers.plan.cp % offers.plan.tp == 0) switch_on<&Plan::sp>(offers);
}

/// Each of these holds more passes at once than plain 1F1B. DualPipeV also has the head beside the longest warm-up.
void hold_fewer_passes(Offers& offers) {
  using enum PipelineSchedule;
  const Plan& own = offers.plan;
  offers.set_if(own.schedule == gpipe, &Plan::schedule, one_f_one_b, "1f1b");
  Names settings;
  Plan plan = own;
  const auto offer = [&] {
    offers.add(settings, "", [=](Plan& to) {
      std::tie(to.schedule, to.defer_weight_gradients, to.overlap_micro_batches) =
          std::tuple(plan.schedule, plan.defer_weight_gradients, plan.overlap_micro_batches);
      if (lists_chunks(own) && plan.schedule != own.schedule) to.stage_layers.clear();
    });
  };
  if (own.defer_weight_gradients) {
    settings.emplace_back("plan.defer_weight_gradients=null");
    plan.defer_weight_gradients = false;
    offer();
  }
  if (own.overlap_micro_batches) {
    settings.emplace_back("plan.overlap_micro_batches=false");
    plan.overlap_micro_batches = false;
    offer();
  }
  if (own.schedule != dualpipev) return;
  settings.push_back(offers.setting("1f1b"));
  if (lists_chunks(own)) settings.emplace_back("plan.stage_layers=null");
  plan.schedule = one_f_one_b;
  offer();
}

/// MindSpeed has its levels only beside one of its overlaps.
void recompute_experts(Offers& offers) {
  using enum ExpertRecompute;
  if (offers.job.model.experts == 0 || !keeps_some_layers(offers.plan)) return;
  for (const auto& [value, typed] : {std::pair{level0, "level0"}, {level1, "level1"}, {all, "all"}}) {
    if (value <= offers.plan.recompute_experts) continue;
    const ExpertRecompute level = value;
    offers.set_if(true, &Plan::recompute_experts, level, typed);
    if (try_edit(offers.job, offers.edits.back())) continue;
    offers.edits.back().settings.emplace_back("plan.overlap_ep=true");
    offers.edits.back().change_plan = [=](Plan& to) {
      to.recompute_experts = level;
      to.overlap_ep = true;
    };
    if (!try_edit(offers.job, offers.edits.back())) offers.edits.pop_back();
  }
}

void recompute_latents(Offers& offers) {
  using enum LatentRecompute;
  if (!offers.job.model.latent || !keeps_some_layers(offers.plan)) return;
  offers.set_if(offers.plan.recompute_latent < up, &Plan::recompute_latent, up, "up");
  offers.set_if(offers.plan.recompute_latent < all, &Plan::recompute_latent, all, "all");
}

/// A card has as many of the experts' weights as before, and no longer gets its whole tensor group's tokens.
void keep_experts_whole(Offers& offers) {
  const int etp = offers.plan.expert_tp();
  if (offers.job.model.experts == 0 || etp == 1 || !has_setting_for(offers.job, "plan.etp")) return;
  const int ep = offers.plan.ep * etp;
  Names settings = {offers.setting(1), fmt::format("plan.ep={}", ep)};
  if (!offers.plan.sp) settings.emplace_back("plan.sp=true");
  offers.add(settings, "", [=](Plan& to) { std::tie(to.etp, to.ep, to.sp) = std::tuple(1, ep, true); });
}

void shard_over_all_copies(Offers& offers) {
  const bool is_hybrid = offers.plan.shard_group.value_or(offers.copies) < offers.copies;
  offers.set_if(is_hybrid, &Plan::shard_group, offers.copies, offers.copies);
  if (offers.copies == 1 || !(is_hybrid || offers.plan.regather_group)) return;
  // A recovery drops the groups, which a later change of the layout could make invalid.
  offers.add({}, fmt::format("state is now sharded over all {} cards", offers.copies),
             [](Plan& to) { to.shard_group = to.regather_group = std::nullopt; });
}

void recompute_singly(Offers& offers) {
  offers.set_if(offers.plan.recompute_interval > 1, &Plan::recompute_interval, 1, 1);
}

void use_expandable_segments(Offers& offers) {
  if (offers.job.cluster.allocator == AllocatorKind::expandable) return;
  offers.add({offers.setting("expandable")}, "expandable segments are on",
             [](Scenario& job) { job.cluster.allocator = AllocatorKind::expandable; });
}

/// Doublings of tp and pp: the smallest replica first, and of equals the one with fewer stages. A larger tp comes with
/// sequence parallelism wherever the framework can launch that, and stays within a node, beyond which it never pays.
void widen_layout(Offers& offers) {
  const Plan& own = offers.plan;
  Scenario trial = offers.job;
  for (int growth = 2; trial.cluster.cards % (growth * own.tp * own.pp) == 0; growth *= 2) {
    for (int pp = own.pp; pp <= std::min(growth * own.pp, std::max(own.pp, kMostStages)); pp *= 2) {
      Plan& plan = trial.plan = own;
      plan.tp = growth * own.tp * own.pp / pp;
      plan.pp = pp;
      if (plan.tp != own.tp && !has_setting_for(offers.job, "plan.tp")) continue;
      if (pp != own.pp && !has_setting_for(offers.job, "plan.pp")) continue;
      if (pp != own.pp) plan.stage_layers.clear();
      plan.sp = own.sp || plan.tp != own.tp;
      if (plan_fault(trial) || !adds_no_launch_fault(offers.job, trial)) plan.sp = own.sp;
      if (plan_fault(trial) || plan.tp > std::max(own.tp, trial.cluster.cards_per_node)) continue;
      Names settings;
      if (plan.tp != own.tp) settings.push_back(fmt::format("plan.tp={}", plan.tp));
      if (plan.sp != own.sp) settings.emplace_back("plan.sp=true");
      if (pp != own.pp) settings.push_back(fmt::format("plan.pp={}", pp));
      // A script gives the layers of a chunk, from which another pp would derive another vpp.
      if (pp != own.pp && trial.imported.contains("plan.vpp")) settings.push_back(fmt::format("plan.vpp={}", plan.vpp));
      if (plan.stage_layers != own.stage_layers) settings.emplace_back("plan.stage_layers=null");
      // As a recovery, this is how a framework without ZeRO-3 shards its weights.
      offers.add(settings, own.zero < 3 ? fmt::format("the model is now split by tp {} and pp {}", plan.tp, pp) : "",
                 [=](Plan& to) { to = plan; });
    }
  }
}

void offload(Offers& offers, bool Offload::*part, const char* outcome) {
  if (offers.plan.offload.*part) return;
  offers.add({}, outcome, [=](Plan& to) { to.offload.*part = true; });
}

void offload_optimizer(Offers& offers) {
  const auto [optimizer, has_weights, activations] = offers.plan.offload;
  // FSDP's one switch moves the shards, and the optimizer follows them.
  const bool weights = has_weights || (offers.job.framework.memory.fp32_shards && offers.plan.zero == 3);
  const auto list = fmt::format("[optimizer{}{}]", weights ? ",weights" : "", activations ? ",activations" : "");
  if (optimizer) return;
  offers.add({offers.setting(list)}, "the optimizer is now on the host", [weights](Plan& to) {
    to.offload.optimizer = true;
    to.offload.weights = weights;
  });
}

void swap_activations(Offers& offers) { offload(offers, &Offload::activations, "activations now wait on the host"); }
void offload_weights(Offers& offers) { offload(offers, &Offload::weights, "weights now wait on the host"); }

/// The default batch grows with the cards, so the batch is stated. It grows only where a replica would lack samples:
/// interleaving takes one for each stage at a time, and DualPipeV nearly two for each.
void add_cards(Offers& offers) {
  const int64_t least_batch = int64_t{offers.job.replicas()} * (offers.plan.vpp > 1 ? offers.plan.pp : 1);
  for (int doublings = 1; doublings <= kMostCardDoublings; ++doublings) {
    const int cards = offers.job.cluster.cards << doublings;
    const int64_t unit = std::lcm(offers.job.train.global_batch, least_batch << doublings);
    const int64_t batch = round_up(fewest_micro_batches(offers.plan) * offers.job.replicas() << doublings, unit);
    offers.add({offers.setting(cards), fmt::format("train.global_batch={}", batch)}, "", [=](Scenario& job) {
      job.cluster.cards = cards;
      job.train.global_batch = batch;
    });
  }
}

/// To fewer whole replicas that still divide the batch. The groups that no longer divide the cards shrink too.
void drop_replicas(Offers& offers) {
  const int64_t batch = offers.job.train.global_batch;
  for (int replicas = offers.job.replicas() - 1; replicas >= 1; --replicas) {
    if (batch % replicas != 0) continue;
    const int copies = replicas * offers.plan.cp;
    const int cards = copies * offers.plan.tp * offers.plan.pp;
    offers.add({}, fmt::format("the job goes on with {} cards", cards), [=](Plan& plan) {
      plan.micro_batch = static_cast<int>(std::gcd(plan.micro_batch, batch / replicas));
      plan.ep = std::gcd(plan.ep, copies * plan.tp / plan.expert_tp());
      if (plan.expert_skew) plan.expert_skew = std::min<double>(*plan.expert_skew, plan.ep);
      if (plan.shard_group && copies % *plan.shard_group != 0) plan.shard_group.reset();
      if (plan.regather_group) plan.regather_group = std::gcd(*plan.regather_group, plan.shard_group.value_or(copies));
      if (batch / replicas / plan.micro_batch % plan.pp != 0) plan.vpp = 1;
      plan.overlap_micro_batches = plan.overlap_micro_batches && can_overlap_micro_batches(plan);
    });
    offers.edits.back().change_other_keys = [=](Scenario& job) { job.cluster.cards = cards; };
  }
}

void switch_to_bf16(Offers& offers) {
  if (offers.job.precision.dtype != DType::fp16 || !offers.job.cluster.card.has_bf16) return;
  offers.add({}, "training is now in bf16, with no loss scale", [](Scenario& job) {
    job.precision.dtype = DType::bf16;
    if (job.precision.grad_dtype == DType::fp16) job.precision.grad_dtype = DType::bf16;
    job.precision.loss_scale = {};
  });
}

void update_early(Offers& offers) {
  if (offers.job.train.clip == 0 && offers.job.micro_batches() == 1) switch_on<&Plan::update_in_backward>(offers);
}

void quantize_frozen_weights(Offers& offers) {
  if (!offers.job.train.lora || offers.job.train.is_quantized()) return;
  offers.add({offers.setting("nf4")}, "", [](Scenario& job) { job.train.lora->quantization = Quantization::nf4; });
}

/// Adapters' moments are too small to matter.
void narrow_moments(Offers& offers) {
  if (offers.job.train.lora || offers.job.train.optimizer != OptimizerKind::adamw) return;
  offers.add({offers.setting("adamw_8bit")}, "",
             [](Scenario& job) { job.train.optimizer = OptimizerKind::adamw_8bit; });
}

struct Entry {
  const char* key;
  void (*offer)(Offers&);
  RemedyKind remedy;
  std::optional<Policy> policy;

  [[nodiscard]] Alternatives edits_for(const Scenario& job) const {
    Offers offers{job, key};
    offer(offers);
    return std::move(offers.edits);
  }
};

/// A remedy lists its settings, and a policy tries its edits, in this order.
constexpr auto kCatalogue = std::to_array<Entry>({
    {"plan.zero", change_zero_stage, RemedyKind::setting, Policy::shard_more},
    {"plan.recompute", recompute_more, RemedyKind::setting, Policy::recompute},
    {"plan.reuse_fp32_param", use_cheap_savers, RemedyKind::setting},
    {"plan.recompute_experts", recompute_experts, RemedyKind::setting},
    {"plan.recompute_latent", recompute_latents, RemedyKind::setting},
    {"plan.micro_batch", shrink_micro_batch, RemedyKind::setting, Policy::shrink_micro_batch},
    {"load.weights", load_less, RemedyKind::setting},
    {"plan.recompute_vision", recompute_vision_tower, RemedyKind::setting},
    {"plan.flash", switch_on<&Plan::flash>, RemedyKind::setting},
    {"plan.fuse", switch_on<&Plan::fuse>, RemedyKind::setting},
    {"plan.fuse_loss", switch_on<&Plan::fuse_loss>, RemedyKind::setting},
    {"plan.fuse_update", switch_on<&Plan::fuse_update>, RemedyKind::setting},
    {"plan.update_in_backward", update_early, RemedyKind::setting},
    {"plan.sp", use_sequence_parallelism, RemedyKind::setting},
    {"plan.schedule", hold_fewer_passes, RemedyKind::setting},
    {"plan.shard_group", shard_over_all_copies, RemedyKind::setting, Policy::shard_more},
    {"plan.recompute_interval", recompute_singly, RemedyKind::setting},
    {"cluster.allocator", use_expandable_segments, RemedyKind::setting, Policy::expandable_segments},
    {"plan.tp", widen_layout, RemedyKind::layout, Policy::shard_more},
    {"plan.etp", keep_experts_whole, RemedyKind::layout},
    {"plan.offload", offload_optimizer, RemedyKind::last_resort, Policy::offload},
    {"plan.offload", swap_activations, RemedyKind::none, Policy::offload},
    {"plan.offload", offload_weights, RemedyKind::none, Policy::offload},
    {"cluster.cards", add_cards, RemedyKind::last_resort},
    {"train.lora.quantize", quantize_frozen_weights, RemedyKind::method},
    {"train.optimizer", narrow_moments, RemedyKind::method},
    {"cluster.cards", drop_replicas, RemedyKind::none, Policy::shrink},
    {"precision.dtype", switch_to_bf16, RemedyKind::none, Policy::switch_to_bf16},
});

}  // namespace

Scenario edited(Scenario job, const PlanEdit& edit) {
  Plan plan = job.plan;
  edit.change_plan(plan);
  set_plan(job, plan);
  edit.change_other_keys(job);
  return job;
}

std::optional<Scenario> try_edit(const Scenario& job, const PlanEdit& edit) {
  Scenario result = edited(job, edit);
  return is_valid(result) && adds_no_launch_fault(job, result) ? std::optional(std::move(result)) : std::nullopt;
}

std::vector<Alternatives> remedy_edits(const Scenario& job, RemedyKind kind) {
  std::vector<Alternatives> offered;
  for (const Entry& entry : kCatalogue) {
    if (entry.remedy != kind) continue;
    std::erase_if(offered.emplace_back(entry.edits_for(job)), [](const auto& edit) { return edit.settings.empty(); });
  }
  return offered;
}

Alternatives recovery_edits(const Scenario& job, Policy policy) {
  Alternatives edits;
  for (const Entry& entry : kCatalogue) {
    if (entry.policy == policy) std::ranges::move(entry.edits_for(job), std::back_inserter(edits));
  }
  std::erase_if(edits, [](const PlanEdit& edit) { return edit.outcome.empty(); });
  return edits;
}

std::vector<Plan> plans_varying(const Scenario& job, std::string_view key) {
  std::vector<Plan> plans = {job.plan};
  for (const Entry& entry : kCatalogue) {
    if (entry.key != key) continue;
    const std::vector<Plan> earlier = plans;
    for (const PlanEdit& edit : entry.edits_for(job)) {
      for (const Plan& plan : earlier) edit.change_plan(plans.emplace_back(plan));
    }
  }
  return plans;
}

}  // namespace shardlab
