// What Megatron-LM and MindSpeed-LLM stop at in today's blocks. The rules are the assertions of TransformerConfig, and
// those of the features_manager folders of MindSpeed and MindSpeed-LLM.

#include <algorithm>

#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"
#include "scenario/rules/launches.h"

namespace shardlab {
namespace {

using Refusal = std::optional<std::string>;

Refusal common_expert_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const bool overlaps = plan.overlap_ep || plan.overlap_micro_batches;
  return first_broken({
      {overlaps && plan.dispatcher == Dispatcher::allgather,
       "an overlap of the all-to-alls with the allgather dispatcher"},
      {plan.overlap_ep && plan.overlap_micro_batches, "both overlaps of the all-to-alls at once"},
      {plan.overlap_micro_batches && plan.ep == 1, "an overlap of micro-batches without expert parallelism"},
      {plan.recompute_experts == ExpertRecompute::all && (plan.recompute == Recompute::full || plan.swap_attention > 0),
       "recompute of the block of experts beside full recompute or --swap-attention"},
  });
}

Refusal nvidia_expert_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const bool repeats_experts = plan.recompute == Recompute::full || plan.recompute_experts != ExpertRecompute::none;
  return first_broken({
      {model.mlp_bias && plan.expert_tp() > 1, "experts with biases unless plan.etp is 1"},
      {plan.overlap_ep && model.shared_ffn == 0, "an overlap of the all-to-alls with no shared expert"},
      {plan.overlap_micro_batches &&
           (repeats_experts || model.mtp_layers > 1 || scenario.precision.dtype == DType::fp32),
       "an overlap of micro-batches with recomputed experts, in fp32, or with several layers of multi-token "
       "prediction"},
      {plan.dispatcher == Dispatcher::deepep && (plan.pad_to_capacity || plan.ep * plan.expert_tp() == 1),
       "DeepEP with padding to the capacity, or with no other card to send to"},
      {frees_dispatched_tokens(plan), "MindSpeed's levels of recompute in the experts"},
      {plan.recompute_activation > 0 && loops_over_experts(scenario),
       "recompute of the activation function without a grouped GEMM"},
  });
}

/// --recompute-modules acts in every layer. Transformer Engine fuses a dense layer's norms into its GEMMs.
Refusal nvidia_block_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const auto is_unlike_a_module = [&](int layers) {
    return layers > 0 && (layers < kEveryLayer || model.experts == 0 || plan.recompute == Recompute::full);
  };
  const bool repeats_latents = model.latent && plan.recompute_latent != LatentRecompute::none;
  return first_broken({
      {is_unlike_a_module(plan.recompute_activation),
       "recompute of the activation function, except in every layer of a model with experts"},
      {is_unlike_a_module(plan.recompute_norm),
       "recompute of the norms, except in every layer of a model with experts"},
      {repeats_latents && (plan.recompute_latent == LatentRecompute::all || plan.recompute == Recompute::full),
       "recompute of more of latent attention than its up-projections, or of those beside full recompute"},
      {model.delta_net && model.delta_net->key_heads % (int64_t{plan.tp} * plan.cp) != 0,
       "Gated DeltaNet with key heads that tp x cp does not divide"},
  });
}

/// The kind of balance that an imported script has, if MindSpeed-LLM takes no capacity with it.
bool balance_rules_out_capacity(const Scenario& scenario) {
  return std::ranges::any_of(scenario.switches, [](const std::string& option) {
    return option.starts_with("--moe-router-load-balancing-type ") && !option.ends_with(" aux_loss") &&
           !option.ends_with(" none");
  });
}

Refusal mindspeed_overlap_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const bool pairs = plan.overlap_micro_batches;
  const bool overlaps = plan.overlap_ep && !scenario.has_key_from("--moe-shared-expert-overlap");
  const bool is_sequential =
      scenario.train.lora || (scenario.has_key_from("--moe-alltoall-overlap-comm") &&
                              scenario.switches.contains("--moe-token-dispatcher-type alltoall_seq"));
  return first_broken({
      {(overlaps || pairs) && loops_over_experts(scenario), "an overlap of the all-to-alls without a grouped GEMM"},
      {overlaps && plan.ep == 1, "an overlap of the all-to-alls without expert parallelism"},
      {overlaps && is_sequential && plan.expert_tp() > 1,
       "--moe-alltoall-overlap-comm under alltoall_seq with experts under tensor parallelism"},
      {pairs && plan.expert_tp() > 1, "--moe-fb-overlap with experts under tensor parallelism"},
      {pairs && (plan.overlap_dp || plan.swap_attention > 0 || plan.recompute_in_advance),
       "--moe-fb-overlap with plan.overlap_dp, --swap-attention or --recompute-in-advance"},
      {pairs && plan.vpp > 1 && scenario.micro_batches() < int64_t{2} * plan.pp,
       "--moe-fb-overlap with fewer than 2 x pp interleaved micro-batches"},
      {frees_dispatched_tokens(plan) && !overlaps && !pairs, "--moe-zero-memory without an overlap of the all-to-alls"},
      {pairs && plan.recompute_experts == ExpertRecompute::level1, "--moe-zero-memory level1 with --moe-fb-overlap"},
  });
}

Refusal mindspeed_expert_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const bool has_own_router = !is_ranked_as_in_megatron(model) || biases_a_softmax(model);
  const Refusal refused = first_broken({
      {scenario.train.lora && (plan.expert_tp() != plan.tp || plan.overlap_micro_batches),
       "LoRA with plan.etp or --moe-fb-overlap, since it needs the alltoall_seq dispatcher"},
      {plan.expert_capacity > 0 && plan.dispatcher == Dispatcher::allgather,
       "a capacity with the allgather dispatcher"},
      {plan.expert_capacity > 0 && (has_own_router || balance_rules_out_capacity(scenario)),
       "a capacity with this router or this kind of balance loss"},
      {!is_ranked_as_in_megatron(model) && model.router.top_groups >= plan.ep,
       "group_limited_greedy with no more expert ranks than a token has groups"},
      {model.has_dense_layers_first() && plan.pp > 1 && std::ssize(model.dense_layers) >= slots_in_a_stage(scenario),
       "as many first dense layers as a stage holds"},
  });
  return refused ? refused : mindspeed_overlap_fault(scenario);
}

Refusal mindspeed_block_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const bool is_v = plan.pp > 1 && plan.schedule == PipelineSchedule::dualpipev;
  const bool has_odd_count = std::ranges::any_of(
      std::array{plan.recompute_layers.value_or(0), plan.recompute_activation, plan.recompute_norm},
      [&](int layers) { return layers % 2 != 0 && layers < std::ranges::max(layers_by_stage(plan, model.layers)); });
  return first_broken({
      {model.delta_net && plan.tp * plan.cp > 1, "Gated DeltaNet with tensor or context parallelism"},
      {model.qk_norm_spans_heads && plan.tp > 1, "one norm over all the heads with tensor parallelism"},
      {model.latent && plan.recompute_latent == LatentRecompute::up && plan.tp > 1 &&
           (!plan.sp ||
            (scenario.has_key_from("--recompute-mla-up-proj") && !scenario.leaves_out("--mla-up-proj-tp-overlap"))),
       "--recompute-mla-up-proj under tp without sequence parallelism and --mla-up-proj-tp-overlap"},
      {is_v && model.tied, "DualPipeV with a tied head"},
      {is_v && (plan.cp > 1 || plan.overlap_dp || plan.swap_attention > 0),
       "DualPipeV with context parallelism, plan.overlap_dp or --swap-attention"},
      {is_v && plan.defer_weight_gradients && !plan.overlap_micro_batches,
       "deferred weight gradients without --moe-fb-overlap"},
      {is_v && has_odd_count, "DualPipeV with recompute of unlike counts of layers in a stage's two chunks"},
  });
}

}  // namespace

std::optional<std::string> megatron_block_fault(const Scenario& scenario, bool mindspeed) {
  if (Refusal fault = mindspeed ? mindspeed_block_fault(scenario) : nvidia_block_fault(scenario)) return fault;
  if (scenario.model.experts == 0) return std::nullopt;
  if (Refusal fault = common_expert_fault(scenario)) return fault;
  return mindspeed ? mindspeed_expert_fault(scenario) : nvidia_expert_fault(scenario);
}

}  // namespace shardlab
