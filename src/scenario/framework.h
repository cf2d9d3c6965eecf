// What a training framework adds to the ideal step. It changes time and memory, and not what is computed.
// docs/reference/frameworks.md describes the figures; the defaults are those of `generic`, which has no quirks.
#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "program/framework_time.h"
#include "scenario/fine_tuning.h"
#include "scenario/keep_rules.h"

namespace shardlab {

/// How a micro-batch's weight gradients reach the lasting ones.
enum class WeightGradients {
  fused,         ///< the GEMM adds to them
  placeholders,  ///< likewise, but autograd is handed an empty tensor of each weight's shape
  per_op,        ///< the GEMM writes a new tensor, which is added and freed
  per_pass,      ///< likewise, but all are added and freed when the backward pass ends
};

/// Which communicators a card opens.
enum class ProcessGroups {
  shared,    ///< one for each set of cards that the step uses
  separate,  ///< one for each kind of group, whoever is in it
  megatron,  ///< likewise, and those of the loss's mean, the gradient norm and the pipeline
};

/// Where the router's shares multiply. Their gradient needs what they multiply, and an expert's activation is usually
/// much narrower than its output.
enum class ExpertShares : std::uint8_t { output, activation, fused_activation };

struct FrameworkMemory {
  int64_t vocab_multiple = 1;         ///< each tensor rank's share of the vocabulary is rounded up to this
  bool fp32_shards = false;           ///< state is fp32 alone, and 16-bit weights exist only while gathered
  Held fp32_gradients = Held::never;  ///< a copy of a 16-bit gradient slice, for the optimizer
  int gradient_copies = 0;            ///< whole copies of the gradients in the model's dtype, where there are replicas
  int zero_copies = 0;                ///< more of those under ZeRO, from the reduction to the next step
  int zero_slice_copies = 0;          ///< and copies of the card's slice
  int gather_buffers = 0;             ///< copies of the gathered hidden state that sequence parallelism keeps for reuse
  int hidden_copies = 0;              ///< of its input, that a norm saves; one fewer if it is frozen
  int attention_copies = 0;           ///< of the attention's output, that a layer saves
  int loss_passes = 0;                ///< times that an unfused loss rewrites the fp32 logits
  WeightGradients weight_gradients = WeightGradients::fused;
  bool overlaps_zero = true;       ///< whether plan.overlap_dp has any effect under ZeRO
  bool keeps_gathered = false;     ///< ZeRO-3 gathers its weights once a step, as ZeRO-2 does
  bool in_place = true;            ///< elementwise kernels write over an input that is no longer needed
  bool moments_at_set_up = false;  ///< otherwise they appear in the first step that is not skipped
  int reduce_buffers = 0;          ///< of plan.bucket_elements gradients each, during a backward pass
  int loss_temporaries = 0;        ///< fp32 copies of the logits that the loss makes on the way, unless it is fused
  bool keeps_logits = false;       ///< the 16-bit logits stay until the backward pass
  bool attention_dropout = false;  ///< unfused attention saves a mask and the dropped probabilities
  bool hidden_dropout = false;     ///< a gpt layer saves two masks of the hidden state
  bool fused_swiglu = true;        ///< whether plan.fuse covers it
  bool fused_delta_rule = true;    ///< DeltaNet runs flash-linear-attention's kernels, and not plain PyTorch
  ExpertShares expert_shares = ExpertShares::output;
  bool regathers_inputs = true;        ///< sequence parallelism gathers a GEMM's input again, in place of saving it
  bool copies_adapter_inputs = false;  ///< each LoRA adapter saves its own copy of its input
  bool adapter_dropout = false;        ///< each LoRA adapter saves a mask of its input, and the dropped input
  bool skips_prompt_logits = false;    ///< the head sees only the tokens that carry a loss
  int64_t update_elements = 0;         ///< ZeRO-3 updates this many parameters at a time; 0 is the card's whole slice
  int64_t workspace_bytes = 0;         ///< that kernel libraries keep in the allocator
  int64_t outside_bytes = 0;           ///< that they keep outside it

  /// As large as one of the card's moments, during the update. Unset, plan.fuse_update decides.
  std::optional<int> optimizer_temporaries;
  bool drops_gradients = false;     ///< they exist from the first backward pass to the update, except ZeRO-3's slices
  bool flattens_gradients = false;  ///< the fp32 copy of the update is made from a flat 16-bit one
  bool accumulates_apart = false;   ///< ZeRO-1 with bf16 keeps 16-bit gradients beside fp32 ones, and reduces a copy
  bool torch_ddp = false;           ///< ZeRO-0 with fp32 gradients or no master is PyTorch's own: autocast and DDP
  bool fp32_softmax = false;        ///< unfused attention of a llama saves an fp32 softmax, and repeated K and V

  bool all_reduces_gradients = false;  ///< ZeRO-1 and 2 sum whole buckets, of which a rank keeps its part
  bool overlaps_refresh = true;        ///< their gather of the updated weights may run beside the next forward pass
  int64_t reuse_elements = 0;          ///< ZeRO-3 keeps weights that it needs again within this many elements
  bool keeps_root_gathered = false;    ///< the embedding and the head stay gathered until their backward pass
  bool gathers_aside = false;          ///< overlapped gathers allocate on their own stream
  int swap_batches = 0;                ///< offloaded state comes back in this many batches; 0 updates it on the host
  ProcessGroups process_groups = ProcessGroups::shared;
  double expert_load_spread = 0;  ///< the standard deviation of the experts' tokens, over their mean
  bool stacks_experts = false;    ///< a layer's experts are one tensor, and no modules of their own

  bool copies_reference = false;     ///< DPO's reference is a model of its own even under LoRA
  int pair_logit_copies = 0;         ///< in fp32, that a loss over pairs saves beside the one that its gradient needs
  bool makes_unused_logits = false;  ///< a reward model keeps the language model's head, and runs it
  bool upcasts_unquantized = false;  ///< the frozen weights that QLoRA leaves unpacked are fp32
  bool fused_dequantize = true;      ///< otherwise int4 is unpacked by plain PyTorch, whose GEMM saves the result
  bool copies_master = false;        ///< without fp32 master weights, ZeRO still updates a copy of its slice
  int fp8_weight_copies = 0;         ///< that last from step to step
};

/// A bit for each feature of a plan that rules/launches.cpp lists.
using FeatureSet = std::bitset<128>;

/// Whose checks of the arguments a plan must also pass.
enum class ArgumentChecks { none, megatron, mindspeed, trainer };

struct Launches {
  FeatureSet lacks;
  std::vector<FeatureSet> refuses;  ///< combinations of features that it has singly
  ArgumentChecks checks = ArgumentChecks::none;
  FeatureSet extras;  ///< that it lists by name, and which searches and remedies therefore try
};

/// Frameworks of one family share model code, so what a job's files say of that code holds for them all.
enum class FrameworkFamily { none, megatron, trainer };

struct Framework {
  std::string name = "generic";
  std::string preset = "generic";  ///< the shipped profile that this is, if its files change nothing; otherwise empty
  bool is_named = true;            ///< by the user or their files; otherwise it is the one that the job would run under
  bool is_ideal = true;            ///< its files give no figure, default or limit
  FrameworkFamily family = FrameworkFamily::none;
  std::string on_ascend;   ///< the shipped profile that replaces it on an Ascend card; empty if it runs there
  std::string off_ascend;  ///< likewise on any other card
  std::optional<LoadMode> load_below_zero3;  ///< its default for load.weights, if it has one
  FrameworkMemory memory;
  KeepRules keeps;  ///< its own, beside the standard ones
  FrameworkTime time;
  Launches launches;
  std::string based_on = "generic";  ///< the nearest shipped profile that it is `from`, or itself
};

}  // namespace shardlab
