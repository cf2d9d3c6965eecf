#include "training/search/probes.h"

#include "scenario/plan_change.h"
#include "scenario/plan_options.h"
#include "scenario/rules/split_rules.h"
#include "training/compile/compile.h"

namespace shardlab::search {
namespace {

constexpr std::array kLayerSavers = {&Plan::swap_attention, &Plan::recompute_mlp, &Plan::recompute_activation,
                                     &Plan::recompute_norm};

void clear_layer_savers(Plan& plan) {
  for (const auto saver : kLayerSavers) plan.*saver = 0;
}

void clear_block_savers(Plan& plan) {
  plan.recompute_experts = ExpertRecompute::none;
  plan.recompute_latent = LatentRecompute::none;
}

ProbeKey key_on_mesh(const Plan& plan, auto... more) {
  return {plan.tp,
          plan.cp,
          plan.pp,
          plan.ep,
          plan.expert_tp(),
          plan.shard_group.value_or(0),
          plan.regather_group.value_or(0),
          context_inner_of(plan),
          static_cast<int>(more)...};
}

/// With a count, full recompute leaves the layers of multi-token prediction alone.
bool spares_mtp_layers(const Plan& plan, const ModelShape& model) {
  return plan.recompute == Recompute::full && plan.recompute_layers && model.mtp_layers > 0;
}

Plan with_plain_ring(Plan plan) {
  std::tie(plan.cp_style, plan.ulysses_degree, plan.cp_window) = std::tuple(ContextStyle::ring, 2, 1);
  return plan;
}

Plan with_local_experts(Plan plan) {
  std::tie(plan.ep, plan.overlap_ep, plan.recompute_experts) = std::tuple(1, false, ExpertRecompute::none);
  return plan;
}

}  // namespace

PlanLoads Probes::loads(const Plan& plan) {
  Plan kept = plan;
  if (plan.recompute == Recompute::full) kept.recompute = Recompute::none;
  Plan leanest = kept;
  for (const auto saver : kLayerSavers) {
    if (plan.*saver % kEveryLayer == 0) continue;
    kept.*saver = 0;
    leanest.*saver = kEveryLayer;
  }
  const StepLoads* of_kept = &activations(kept);
  return {of_kept, plan.recompute == Recompute::full ? &activations(plan) : of_kept, &state(plan),
          &activations(leanest)};
}

const StepLoads& Probes::plain_activations(Plan plan) {
  if (plan.recompute == Recompute::full) plan.recompute = Recompute::none;
  plan.offload.activations = false;
  clear_layer_savers(plan);
  clear_block_savers(plan);
  return activations(std::move(plan));
}

const StepLoads& Probes::quickest_activations(Plan plan) {
  // One stage has the blocks of two, and at most adds up the gradients of a tied table besides.
  const bool has_same_groups = plan.order == kTensorFirst && scenario_.replicas_under(plan) % 2 == 0 &&
                               scenario_.cluster.cards % (2 * plan.ep * plan.expert_tp()) == 0;
  if (plan.pp == 1 && has_same_groups && !activations_follow_sharding() && !scenario_.framework.memory.drops_gradients)
    plan.pp = 2;
  return plain_activations(std::move(plan));
}

bool Probes::activations_follow_sharding() const {
  return scenario_.train.is_ragged() || !scenario_.plan_followers.empty();
}

const Links& Probes::links(const Plan& plan, const Program& program) {
  std::call_once(has_first_links_, [&] { first_links_.emplace(program, scenario_.cluster); });
  return *links_.get(key_on_mesh(plan), [&] { return std::make_unique<Links>(program, *first_links_); });
}

const StepLoads& Probes::activations(Plan plan) {
  // The lengths of ragged micro-batches depend on the replicas, and on whether ZeRO-2 or 3 keeps them in step.
  const bool is_ragged = scenario_.train.is_ragged();
  const bool may_adopt = scenario_.framework.memory.drops_gradients &&
                         scenario_.train.global_batch == int64_t{scenario_.replicas_under(plan)} * plan.micro_batch;
  // In the default order, the depth of the pipeline does not change which cards share a layer. Two stages are
  // enough to part the embedding from the head.
  for (int fewer = 2; plan.order == kTensorFirst && !is_ragged && fewer < plan.pp; ++fewer) {
    if (plan.pp % fewer == 0) plan.pp = fewer;
  }
  // Unless other keys follow the stage, ZeRO leaves these blocks alone or adds to them, as autocast does under ZeRO-0.
  if (scenario_.plan_followers.empty()) plan.zero = is_ragged && plan.zero >= 2 ? 2 : 1;
  // Offloading the state changes them only under ZeRO-0, where it takes a job off PyTorch's own DDP.
  if (plan.zero > 0) plan.offload = {.activations = plan.offload.activations};
  plan.shard_group = plan.regather_group = std::nullopt;
  // DualPipeV has the blocks of 1F1B, and the few passes that it splits hide less.
  if (plan.schedule == PipelineSchedule::dualpipev) plan.schedule = PipelineSchedule::one_f_one_b;
  plan.reuse_fp32_param = false;
  plan.overlap_dp = scenario_.plan.overlap_dp;
  if (plan.recompute == Recompute::full) clear_layer_savers(plan);
  // Only the first layer of a segment has anything to offload, and which layers those are depends on the chunks.
  if (plan.recompute_interval > 1) plan.offload.activations = false;
  return read(std::move(plan), Blocks::activations, may_adopt);
}

const StepLoads& Probes::state(Plan plan) {
  // In the default order, state is spread over the same cards however they are divided between context and data.
  if (plan.order == kTensorFirst) plan.cp = 1;
  if (plan.cp == 1) plan = with_plain_ring(std::move(plan));
  plan.overlap_tp = plan.overlap_ep = false;
  plan.loss_chunk = 0;
  clear_layer_savers(plan);
  clear_block_savers(plan);
  plan.micro_batch = 1;
  plan.schedule = PipelineSchedule::one_f_one_b;
  plan.recompute = Recompute::none;
  plan.offload.activations = false;
  return read(std::move(plan), Blocks::state);
}

const StepLoads& Probes::read(Plan plan, Blocks blocks, bool adopts_gradients) {
  const ProbeKey key =
      key_on_mesh(plan, blocks, plan.sp, plan.cp_style, plan.micro_batch, plan.schedule, plan.zero, plan.recompute,
                  plan.offload.optimizer, plan.offload.weights, plan.offload.activations, plan.overlap_tp,
                  plan.loss_chunk, plan.reuse_fp32_param, plan.swap_attention, plan.recompute_mlp,
                  plan.recompute_activation, plan.recompute_norm, plan.overlap_ep, plan.recompute_experts,
                  plan.recompute_latent, plan.overlap_dp, spares_mtp_layers(plan, scenario_.model), adopts_gradients);
  return loads_.get(key, [&] {
    // A style of context parallelism changes only attention, and the experts' group only what comes after it. So each
    // is probed beside the plainest of the other, and not beside every one.
    const bool has_both = plan.ep > 1 && plan.cp > 1 && (plan.cp_style != ContextStyle::ring || plan.cp_window > 1);
    const bool offloads = plan.offload.activations || plan.swap_attention > 0;
    if (blocks == Blocks::activations && has_both && !offloads && !activations_follow_sharding() &&
        !split_fault(probe_for(with_plain_ring(plan), blocks, adopts_gradients))) {
      const auto of = [&](Plan other) -> const StepLoads& { return read(std::move(other), blocks, adopts_gradients); };
      return with_difference(of(with_plain_ring(plan)), of(with_plain_ring(with_local_experts(plan))),
                             of(with_local_experts(plan)));
    }
    Program program = compile(probe_for(plan, blocks, adopts_gradients));
    const Links& on_mesh = links(plan, program);
    return read_loads(std::move(program), on_mesh, blocks);
  });
}

Scenario Probes::probe_for(Plan plan, Blocks blocks, bool adopts_gradients) const {
  const auto layers = static_cast<int>(scenario_.model.layers);
  plan.vpp = plan.recompute_interval = 1;
  plan.recompute_in_advance = plan.overlap_micro_batches = plan.defer_weight_gradients = false;
  // A layer's blocks are the same on any stage, and the first stage may be the only one that can hold it.
  plan.stage_layers.assign(plan.pp, 0);
  plan.stage_layers[0] = layers;
  plan.recompute_layers = spares_mtp_layers(plan, scenario_.model) ? std::optional(layers) : std::nullopt;
  Scenario probe = scenario_;
  set_plan(probe, plan);
  if (adopts_gradients) probe.framework.memory.weight_gradients = WeightGradients::fused;
  if (blocks == Blocks::state) probe.train.lengths = {};
  // Three micro-batches are a first, a last, and one that does nothing for the step as a whole.
  if (!probe.train.is_ragged()) probe.train.global_batch = int64_t{3} * probe.replicas() * plan.micro_batch;
  return probe;
}

}  // namespace shardlab::search
