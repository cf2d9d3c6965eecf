// The rules are the assertions of megatron/training/arguments.py and TransformerConfig, and those of the
// features_manager folders of MindSpeed and MindSpeed-LLM.

#include <algorithm>
#include <bit>

#include "core/units.h"
#include "scenario/plan_options.h"
#include "scenario/rules/launches.h"

namespace shardlab {
namespace {

using Objection = std::optional<std::string>;

Objection common_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const bool lacks_sp = plan.tp > 1 && !plan.sp;
  const bool has_cp = plan.cp > 1;
  return first_broken({
      {plan.recompute_layers && plan.recompute_interval > 1, "recompute of some layers, several at a time"},
      {lacks_sp && plan.overlap_tp, "overlapped tensor collectives without sequence parallelism"},
      {lacks_sp && model.experts > 0, "experts under tensor parallelism without sequence parallelism"},
      {has_cp && !plan.flash, "context parallelism without flash attention"},
      {has_cp && scenario.train.seq % (int64_t{2} * plan.cp) != 0, "a sequence that 2 x cp does not divide"},
      {model.top_k == 1 && model.normalize_top_k, "a top-1 router whose weight is normalised"},
      {plan.shard_group.value_or(plan.ep) % plan.ep != 0, "a shard group that is no multiple of plan.ep"},
      {plan.offload.optimizer && plan.zero == 0, "optimizer offload without ZeRO-1"},
      {model.vocab % plan.tp != 0 && scenario.has_key_from("--padded-vocab-size"),
       "a --padded-vocab-size that tp does not divide"},
  });
}

Objection nvidia_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const bool is_ring = plan.cp_style == ContextStyle::ring;
  return first_broken({
      {plan.recompute_layers.value_or(0) % plan.vpp != 0, "recompute of unlike counts of layers in a stage's chunks"},
      {plan.cp > 1 && is_ring && model.window > 0, "a sliding window with this context parallelism"},
      {plan.cp_style == ContextStyle::ulysses && ceil_div(model.kv_heads, plan.tp) % plan.cp != 0,
       "more Ulysses ranks than a card's KV heads"},
      {plan.offload.activations && (plan.pp > 1 || plan.recompute != Recompute::none || model.layers == 1),
       "activation offload with a pipeline, with recompute or of a single layer"},
  });
}

/// Whether every micro-batch has a multiple of that many tokens in each sequence.
bool has_lengths_in_steps_of(const Train& train, int64_t tokens) {
  const bool varies = train.batching == Batching::pad && (train.is_ragged() || train.lengths.unknown);
  return train.seq % tokens == 0 && (!varies || train.pad_multiple % tokens == 0);
}

/// MindSpeed-LLM's parser accepts these, and the job then stops in its first step or trains wrongly.
Objection mindspeed_late_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const Train& train = scenario.train;
  const bool chunks_loss = plan.loss_chunk > 0;
  return first_broken({
      // core/models/gpt/gpt_model.py reads the head's own weight, and gives a last, short chunk one label too many.
      {chunks_loss && scenario.model.tied && plan.pp == 1, "a chunked loss with a tied head and no pipeline"},
      {chunks_loss && !has_lengths_in_steps_of(train, plan.loss_chunk),
       "a chunked loss over lengths that are no multiple of the chunk"},
      // The swap patches an AdamW that O2 replaces.
      {plan.offload.optimizer && scenario.precision.moment_dtype != DType::fp32,
       "--swap-optimizer with --o2-optimizer"},
      // Only Transformer Engine's attention gathers them, and CoC and LoRA take the local layers.
      {gathers_keys(plan) && (scenario.switches.contains("--transformer-impl local") ||
                              scenario.switches.contains("--use-ascend-coc") || plan.overlap_pieces || train.lora),
       "a gather of keys and values with --transformer-impl local, CoC or LoRA"},
      {gathers_keys(plan) && !has_lengths_in_steps_of(train, train.seq),
       "a gather of keys and values with ragged batches"},
  });
}

Objection mindspeed_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const ModelShape& model = scenario.model;
  const auto is_on = [&](const char* option) { return scenario.switches.contains(option); };
  const bool overlaps = plan.overlap_tp && plan.tp > 1;
  const bool overlap_is_fused_coc = scenario.has_key_from("--coc-fused-kernel");
  const bool has_coc = overlaps && (overlap_is_fused_coc || plan.overlap_pieces);
  const bool recomputes_parts = plan.recompute_activation > 0 || plan.recompute_norm > 0;
  const bool is_full = plan.recompute == Recompute::full;
  const bool was_written_without_tp = plan.tp == 1 && scenario.switches.contains("--tensor-model-parallel-size 1");
  const bool fuses_coc =
      overlap_is_fused_coc || (was_written_without_tp && is_on("--use-ascend-coc") && is_on("--coc-fused-kernel"));
  Objection refused = first_broken({
      {model.kv_heads % plan.tp != 0, "more tensor ranks than KV heads"},
      {plan.cp > 1 && model.window > 0 && model.window < scenario.train.seq,
       "a sliding window with this context parallelism"},
      {model.experts > 0 && scenario.precision.dtype != DType::bf16, "experts in another dtype than bf16"},
      {model.experts > 0 && overlaps && !has_coc, "experts with overlapped tensor collectives"},
      {overlaps && plan.overlap_pieces && !std::has_single_bit(static_cast<unsigned>(*plan.overlap_pieces)),
       "CoC in other than 2, 4 or 8 pieces"},
      {plan.reuse_fp32_param && plan.offload.optimizer, "--reuse-fp32-param with optimizer offload"},
      {plan.reuse_fp32_param && scenario.precision.dtype != DType::bf16, "--reuse-fp32-param without bf16"},
      {scenario.precision.moment_dtype != DType::fp32 && scenario.precision.dtype != DType::bf16,
       "--o2-optimizer without bf16"},
      {plan.swap_attention > 0 && (scenario.train.lora || !plan.flash),
       "--swap-attention with LoRA or without flash attention"},
      {plan.swap_attention > 0 && is_full, "--swap-attention beside recompute of whole layers"},
      {plan.swap_attention < kEveryLayer && plan.swap_attention != plan.recompute_mlp,
       "recompute of the MLP in other layers than those that swap attention"},
      {plan.recompute_in_advance && (!is_full || plan.vpp == 1 || model.layers > int64_t{plan.pp} * plan.vpp),
       "--recompute-in-advance without full recompute and chunks of one layer"},
      {recomputes_parts && plan.recompute_interval > 1,
       "MindSpeed's recompute of parts of a layer beside recompute of several layers at a time"},
      {model.experts > 0 && plan.fuse_permute && plan.dispatcher == Dispatcher::allgather,
       "a fused permutation with the allgather dispatcher"},
      {plan.loss_chunk > 0 && plan.cp > 1, "a chunked loss with context parallelism"},
      {plan.cp > 1 && plan.cp_style == ContextStyle::hybrid && plan.ulysses_degree >= plan.cp,
       "hybrid context parallelism with no ring"},
      {has_ring(plan) && plan.cp_window == plan.cp, "a double ring of one window"},
      {gathers_keys(plan) && plan.cp_mask != ContextMask::causal, "a gather of keys and values under a general mask"},
      {(is_on("--use-ascend-coc") || has_coc) && scenario.train.lora, "--use-ascend-coc with LoRA"},
      {is_on("--use-ascend-coc") && is_on("--use-ascend-mc2"), "--use-ascend-coc with --use-ascend-mc2"},
      {fuses_coc && !scenario.cluster.card.collectives.has_fused_coc, "--coc-fused-kernel on this card"},
      {is_on("--use-ascend-mc2") && was_written_without_tp, "--use-ascend-mc2 without tensor parallelism"},
      {model.experts > 0 && scenario.train.lora && plan.dispatcher == Dispatcher::allgather,
       "LoRA on a model with experts under the allgather dispatcher"},
      {is_on("--enable-mg2hf-convert") && scenario.train.lora, "--enable-mg2hf-convert with LoRA"},
  });
  return refused ? refused : mindspeed_late_fault(scenario);
}

/// Megatron's rules for options that are not modelled. A script that moves to MindSpeed loses the first option, and
/// MindSpeed waives the last rule.
Objection megatron_option_fault(const Scenario& scenario, bool mindspeed) {
  const Plan& plan = scenario.plan;
  const auto has = [&](std::string_view option) { return scenario.leaves_out(option); };
  return first_broken({
      {!mindspeed && has("--use-precision-aware-optimizer") && plan.zero == 0,
       "--use-precision-aware-optimizer without ZeRO-1"},
      {has("--overlap-param-gather-with-optimizer-step") && (plan.zero == 0 || plan.vpp == 1),
       "--overlap-param-gather-with-optimizer-step without ZeRO-1 and interleaving"},
      {has("--recompute-modules") && plan.recompute == Recompute::full, "--recompute-modules with full recompute"},
      {has("--distribute-saved-activations") && (plan.tp == 1 || plan.sp || plan.recompute != Recompute::full),
       "--distribute-saved-activations without tp and full recompute, or with sequence parallelism"},
      {has("--defer-embedding-wgrad-compute") && plan.pp == 1, "--defer-embedding-wgrad-compute without a pipeline"},
      {!mindspeed && has("--no-overlap-p2p-communication") && plan.pp == 2 && plan.vpp > 1,
       "--no-overlap-p2p-communication with two interleaved stages"},
  });
}

Objection mindspeed_option_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  const auto has = [&](std::string_view option) { return scenario.leaves_out(option); };
  const bool gathers_beside = plan.overlap_dp && plan.zero == 1 && !has("--overlap-param-gather");
  return first_broken({
      {has("--lora-fusion") && gathers_beside, "--lora-fusion with an overlapped gather of the weights"},
      {has("--recompute-in-bubble") && (plan.vpp == 1 || plan.recompute != Recompute::none),
       "--recompute-in-bubble without interleaving, or with other recompute"},
      {(has("--context-parallel-kv-cache-policy") || has("--use-ulysses-allgather-kv")) && plan.cp == 1,
       "a cache or gather of keys and values without context parallelism"},
      {plan.ep == 1 && has("--fix-router"), "--fix-router without expert parallelism"},
      {has("--mla-up-proj-tp-overlap") && !(plan.sp && plan.tp > 1),
       "--mla-up-proj-tp-overlap without sequence parallelism"},
      {has("--mla-swap-core-attn-out") && (plan.schedule != PipelineSchedule::dualpipev || !plan.overlap_micro_batches),
       "--mla-swap-core-attn-out without DualPipeV and --moe-fb-overlap"},
  });
}

}  // namespace

std::optional<std::string> megatron_launch_fault(const Scenario& scenario, bool mindspeed) {
  if (Objection fault = common_fault(scenario)) return fault;
  if (Objection fault = mindspeed ? mindspeed_fault(scenario) : nvidia_fault(scenario)) return fault;
  if (Objection fault = megatron_block_fault(scenario, mindspeed)) return fault;
  if (scenario.unmodelled.empty()) return std::nullopt;
  if (Objection fault = megatron_option_fault(scenario, mindspeed)) return fault;
  return mindspeed ? mindspeed_option_fault(scenario) : std::nullopt;
}

}  // namespace shardlab
