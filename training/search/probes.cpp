#include "training/search/probes.h"

#include "scenario/plan_change.h"
#include "scenario/plan_options.h"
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

const StepLoads& Probes::activations(Plan plan) {
  // The lengths of ragged micro-batches depend on the replicas, and on whether ZeRO-2 or 3 keeps them in step.
  const bool is_ragged = scenario_.train.is_ragged();
  const int replicas = scenario_.cluster.cards / plan.tp / plan.cp / plan.pp;
  const bool may_adopt = scenario_.framework.memory.drops_gradients &&
                         scenario_.train.global_batch == int64_t{replicas} * plan.micro_batch;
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
  if (plan.cp == 1) std::tie(plan.cp_style, plan.ulysses_degree, plan.cp_window) = std::tuple(ContextStyle::ring, 2, 1);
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
  const int shard = plan.shard_group.value_or(0);
  const int regather = plan.regather_group.value_or(0);
  // With a count, full recompute leaves the layers of multi-token prediction alone.
  const bool counts = plan.recompute == Recompute::full && plan.recompute_layers && scenario_.model.mtp_layers > 0;
  const auto on_mesh = [&](auto... more) {
    return ProbeKey{plan.tp,
                    plan.cp,
                    plan.pp,
                    plan.ep,
                    plan.expert_tp(),
                    shard,
                    regather,
                    context_inner_of(plan),
                    static_cast<int>(more)...};
  };
  const ProbeKey key = on_mesh(
      blocks, plan.sp, plan.cp_style, plan.micro_batch, plan.schedule, plan.zero, plan.recompute,
      plan.offload.optimizer, plan.offload.weights, plan.offload.activations, plan.overlap_tp, plan.loss_chunk,
      plan.reuse_fp32_param, plan.swap_attention, plan.recompute_mlp, plan.recompute_activation, plan.recompute_norm,
      plan.overlap_ep, plan.recompute_experts, plan.recompute_latent, plan.overlap_dp, counts, adopts_gradients);
  return loads_.get(key, [&] {
    plan.vpp = plan.recompute_interval = 1;
    plan.recompute_in_advance = plan.overlap_micro_batches = plan.defer_weight_gradients = false;
    // A layer's blocks are the same on any stage, and the first stage may be the only one that can hold it.
    plan.stage_layers.assign(plan.pp, 0);
    plan.stage_layers[0] = static_cast<int>(scenario_.model.layers);
    plan.recompute_layers = counts ? std::optional(plan.stage_layers[0]) : std::nullopt;
    Scenario probe = scenario_;
    set_plan(probe, plan);
    if (adopts_gradients) probe.framework.memory.weight_gradients = WeightGradients::fused;
    if (blocks == Blocks::state) probe.train.lengths = {};
    // Three micro-batches are a first, a last, and one that does nothing for the step as a whole.
    if (!probe.train.is_ragged()) probe.train.global_batch = int64_t{3} * probe.replicas() * plan.micro_batch;
    Program program = compile(probe);
    const Links& links = *links_.get(on_mesh(), [&] { return std::make_unique<Links>(program, probe.cluster); });
    return read_loads(std::move(program), links, blocks);
  });
}

}  // namespace shardlab::search
