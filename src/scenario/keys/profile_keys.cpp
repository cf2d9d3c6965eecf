// A key for each figure of framework.h.

#include "core/units.h"
#include "scenario/keys/sections.h"

namespace shardlab::fields {
namespace {

using M = FrameworkMemory;
using T = FrameworkTime;

template <typename Count>
Field copies(Count M::*member) {
  return integer(member, 0, 16);
}

Field size(int64_t M::*member) {
  const auto read = [](const Value& value) {
    if (value.bytes() > 1024 * kGiB) value.reject("expected a size from 0 to 1024 GiB");
    return value.bytes();
  };
  return member_field(member, "a size, such as 64 MiB", read, [](int64_t bytes) {
    return bytes % kMiB == 0 ? fmt::format("{} MiB", bytes / kMiB) : fmt::format("{} B", bytes);
  });
}

Field duration(double T::*member) {
  Field field = member_field(member, "a duration, such as 5 ms", [](const Value& value) {
    if (value.seconds() > 3600) value.reject("expected a duration from 0 to 1 h");
    return value.seconds();
  });
  field.show = [=](const Scenario& scenario) { return fmt::format("{:g} ms", scenario.framework.time.*member * 1e3); };
  return field;
}

Field speed(double T::*member) { return number(member, 0.01, 100); }

Field held(Held M::*member) {
  return choice(member, {{"never", Held::never},
                         {"in_update", Held::in_update},
                         {"between_steps", Held::between_steps},
                         {"always", Held::always}});
}

}  // namespace

std::vector<Key> profile_keys() {
  std::vector<Key> all = {
      row("profile.memory.vocab_multiple", integer(&M::vocab_multiple, 1, 1 << 18),
          "A tp card's share of the vocabulary is padded to this"),
      row("profile.memory.fp32_shards", flag(&M::fp32_shards),
          "State is fp32 alone; 16-bit weights exist only while gathered"),
      row("profile.memory.fp32_gradients", held(&M::fp32_gradients),
          "When the optimizer has an fp32 copy of its 16-bit gradients"),
      row("profile.memory.gradient_copies", copies(&M::gradient_copies),
          "Extra whole gradients in the model's dtype, with replicas"),
      row("profile.memory.zero_copies", copies(&M::zero_copies),
          "More of those under ZeRO, from the reduction to the next step"),
      row("profile.memory.zero_slice_copies", copies(&M::zero_slice_copies), "And copies of the card's slice"),
      row("profile.memory.gather_buffers", copies(&M::gather_buffers),
          "Gathered hidden states that plan.sp keeps for reuse"),
      row("profile.memory.hidden_copies", copies(&M::hidden_copies),
          "Extra copies of its input that a norm saves; one fewer if it is frozen"),
      row("profile.memory.attention_copies", copies(&M::attention_copies),
          "Extra attention outputs that a layer saves"),
      row("profile.memory.loss_passes", copies(&M::loss_passes), "Times that an unfused loss rewrites the fp32 logits"),
      row("profile.memory.weight_gradients",
          enumerator(&M::weight_gradients, {"fused", "placeholders", "per_op", "per_pass"}),
          "How a micro-batch's weight gradients reach the lasting ones"),
      row("profile.memory.overlaps_zero", flag(&M::overlaps_zero), "plan.overlap_dp has an effect under ZeRO"),
      row("profile.memory.keeps_gathered", flag(&M::keeps_gathered),
          "ZeRO-3 gathers its weights once a step, as ZeRO-2 does"),
      row("profile.memory.in_place", flag(&M::in_place),
          "Elementwise kernels write over an input that is no longer needed"),
      row("profile.memory.optimizer_temporaries", copies(&M::optimizer_temporaries),
          "Tensors as large as one of the card's moments, during the update", {"0, or 1 without plan.fuse_update"}),
      row("profile.memory.drops_gradients", flag(&M::drops_gradients),
          "Gradients last from the first backward pass to the update, except ZeRO-3's"),
      row("profile.memory.flattens_gradients", flag(&M::flattens_gradients),
          "The fp32 copy of the gradients is made from a flat 16-bit one"),
      row("profile.memory.accumulates_apart", flag(&M::accumulates_apart),
          "ZeRO-1 with bf16 and fp32 gradients makes two whole 16-bit copies of them"),
      row("profile.memory.torch_ddp", flag(&M::torch_ddp),
          "ZeRO-0 with fp32 gradients or no master runs under PyTorch's autocast and DDP"),
      row("profile.memory.moments_at_set_up", flag(&M::moments_at_set_up),
          "Otherwise Adam's moments appear in the first applied step"),
      row("profile.memory.reduce_buffers", copies(&M::reduce_buffers),
          "Buffers of plan.bucket_elements gradients, during a backward pass"),
      row("profile.memory.loss_temporaries", copies(&M::loss_temporaries),
          "fp32 copies of the logits that an unfused loss makes on the way"),
      row("profile.memory.keeps_logits", flag(&M::keeps_logits), "The 16-bit logits stay until the backward pass"),
      row("profile.memory.attention_dropout", flag(&M::attention_dropout),
          "Unfused attention saves a mask and dropped probabilities"),
      row("profile.memory.fp32_softmax", flag(&M::fp32_softmax),
          "A llama's unfused attention saves an fp32 softmax, and K and V for each head"),
      row("profile.memory.hidden_dropout", flag(&M::hidden_dropout), "A gpt layer saves two masks of the hidden state"),
      row("profile.memory.fused_swiglu", flag(&M::fused_swiglu), "plan.fuse covers SwiGLU"),
      row("profile.memory.fused_delta_rule", flag(&M::fused_delta_rule),
          "DeltaNet runs flash-linear-attention's kernels, and not transformers' plain PyTorch"),
      row("profile.memory.expert_shares", enumerator(&M::expert_shares, {"output", "activation", "fused_activation"}),
          "What the router's shares multiply, and so what is saved for their gradient. Experts with biases take "
          "output"),
      row("profile.memory.regathers_inputs", flag(&M::regathers_inputs),
          "plan.sp gathers a GEMM's input again, in place of saving it"),
      row("profile.memory.copies_adapter_inputs", flag(&M::copies_adapter_inputs),
          "Each LoRA adapter saves its own copy of its input, in fp32 under ZeRO-3"),
      row("profile.memory.adapter_dropout", flag(&M::adapter_dropout),
          "Each LoRA adapter saves a mask and its dropped input"),
      row("profile.memory.copies_reference", flag(&M::copies_reference),
          "DPO's reference is a model of its own even under LoRA"),
      row("profile.memory.pair_logit_copies", integer(&M::pair_logit_copies, 0, 8),
          "More fp32 copies of the logits that a loss over pairs saves"),
      row("profile.memory.makes_unused_logits", flag(&M::makes_unused_logits),
          "A reward model keeps the language model's head, and runs it"),
      row("profile.memory.upcasts_unquantized", flag(&M::upcasts_unquantized),
          "The frozen weights that bitsandbytes leaves unpacked are fp32"),
      row("profile.memory.fused_dequantize", flag(&M::fused_dequantize),
          "One kernel unpacks int4; otherwise plain PyTorch does, and its GEMM saves the result"),
      row("profile.memory.copies_master", flag(&M::copies_master),
          "Without precision.master, ZeRO still updates a 16-bit copy of its slice"),
      row("profile.memory.fp8_weight_copies", integer(&M::fp8_weight_copies, 0, 2),
          "fp8 copies of each weight that last from step to step"),
      row("profile.memory.skips_prompt_logits", flag(&M::skips_prompt_logits),
          "The head sees only the tokens that carry a loss"),
      row("profile.memory.update_elements", integer(&M::update_elements, 0, 1'000'000'000'000'000),
          "ZeRO-3 updates this many parameters at a time; 0 is the card's whole slice"),
      row("profile.memory.reuse_elements", integer(&M::reuse_elements, 0, 1'000'000'000'000'000),
          "ZeRO-3 keeps weights that it needs again within this many elements"),
      row("profile.memory.keeps_root_gathered", flag(&M::keeps_root_gathered),
          "ZeRO-3 keeps the embedding and the head until their backward pass"),
      row("profile.memory.gathers_aside", flag(&M::gathers_aside),
          "Overlapped gathers allocate on their own stream; with fp32 shards, the reduced gradients do"),
      row("profile.memory.all_reduces_gradients", flag(&M::all_reduces_gradients),
          "ZeRO-1 and 2 all-reduce their gradients, in place of a reduce-scatter"),
      row("profile.memory.overlaps_refresh", flag(&M::overlaps_refresh),
          "plan.overlap_dp covers their gather of the updated weights"),
      row("profile.memory.swap_batches", integer(&M::swap_batches, 0, 1 << 16),
          "An offloaded optimizer's state is updated on the card, in this many batches; 0 is on the host"),
      row("profile.memory.process_groups", enumerator(&M::process_groups, {"shared", "separate", "megatron"}),
          "Which communicators a card opens"),
      row("profile.memory.expert_load_spread", number(&M::expert_load_spread, 0, 10),
          "The deviation of the experts' tokens over their mean, for plan.expert_skew"),
      row("profile.memory.stacks_experts", flag(&M::stacks_experts),
          "A layer's experts are one tensor, and no modules of their own"),
      row("profile.memory.workspace_bytes", size(&M::workspace_bytes), "What kernel libraries keep in the allocator"),
      row("profile.memory.outside_bytes", size(&M::outside_bytes), "What they keep outside it"),

      row("profile.time.gemm_speed", speed(&T::gemm_speed), "Of its GEMMs, over the card's own figure"),
      row("profile.time.attention_speed", speed(&T::attention_speed), "Of its attention kernels, likewise"),
      row("profile.time.vector_speed", speed(&T::vector_speed),
          "Of its norms, activations and other vector ops, likewise"),
      row("profile.time.update_speed", speed(&T::update_speed), "Of its optimizer, likewise"),
      row("profile.time.collective_speed", speed(&T::collective_speed), "Of its collectives, likewise"),
      row("profile.time.routing_speed", speed(&T::routing_speed), "Of its unfused permutations of tokens, likewise"),
      row("profile.time.model_code", enumerator(&T::model_code, {"direct", "fused", "transformers"}),
          "One launch for each op, or eager PyTorch around fused kernels or as Transformers writes it"),
      row("profile.time.unfused_share", number(&T::unfused_share, 0, 1),
          "Of the bytes that eager code moves beyond a fused kernel's, those that are neither fused away nor cached"),
      row("profile.time.launch_scale", number(&T::launch_scale, 0, 1000),
          "Of all the host's work for an op; 0 for a graph"),
      row("profile.time.module_hook_ops", number(&T::module_hook_ops, 0, 1000),
          "Eager ops that ZeRO-3 adds to each pass of a module"),
      row("profile.time.gradient_hook_ops", number(&T::gradient_hook_ops, 0, 1000),
          "Eager ops that ZeRO adds for each parameter's gradient"),
      row("profile.time.waits_for_slowest", flag(&T::waits_for_slowest),
          "A step runs at the pace of the slowest card, and of the slowest node's network"),
      row("profile.time.overlap_slowdown", number(&T::overlap_slowdown, 0, 10),
          "Compute time lost per second of hidden communication"),
      row("profile.time.micro_batch_host_s", duration(&T::micro_batch_host_s),
          "The card's wait for the host before each micro-batch"),
      row("profile.time.image_host_s", duration(&T::image_host_s),
          "The card waits this long for each sample's images and their positions"),
      row("profile.time.step_host_s", duration(&T::step_host_s), "The card's wait for the host once a step"),
      row("profile.time.blocking_sends", flag(&T::blocking_sends),
          "Without interleaving, a stage waits for its own sends"),
      row("profile.time.scatters_sends", flag(&T::scatters_sends),
          "tp cards each send a part of the hidden state to the next stage"),
  };
  for (Key& key : all) key.default_matters = never;  // a report names the profile instead
  return all;
}

}  // namespace shardlab::fields
