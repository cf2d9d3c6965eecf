// A scenario with every default filled in and every rule checked. docs/reference/scenario.md describes the keys.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "core/axis.h"
#include "hardware/cluster.h"
#include "model/model_shape.h"
#include "scenario/fine_tuning.h"
#include "scenario/framework.h"
#include "scenario/keys/key_name.h"
#include "scenario/methods.h"
#include "scenario/pitfall.h"
#include "scenario/resilience.h"
#include "scenario/unmodelled.h"

namespace shardlab {

enum class Recompute { none, selective, full };

enum class ContextStyle { ring, ulysses, hybrid, allgather };
enum class ContextMask { causal, general };

enum class Dispatcher {
  direct,     ///< tensor ranks gather the tokens once, and each sends them to their experts' cards
  alltoall,   ///< Megatron's: tensor ranks each send a part, and gather the routed tokens
  allgather,  ///< every card of the group gets every token
  deepep,     ///< as direct, but a token crosses once to each node, and once to each card
};

/// Which of an expert's tokens past its capacity are dropped: those of the least share, or the last.
enum class DropPolicy { shares, position };
/// What the backward pass of a layer of experts makes again. The levels are MindSpeed's --moe-zero-memory.
enum class ExpertRecompute {
  none,
  level0,  ///< the dispatched tokens, by one more all-to-all, and the activation
  level1,  ///< also the first GEMM's output, in the shared expert too
  all,     ///< the whole block, from its input
};
enum class LatentRecompute { none, up, all };
enum class LatentPadding {
  none,
  values,  ///< to the width of the keys
  all,     ///< queries, keys and values, to a multiple of 128
};
enum class PipelineSchedule { one_f_one_b, gpipe, zero_bubble, dualpipev };

struct Offload {
  bool optimizer = false;
  bool weights = false;
  bool activations = false;
};

/// As a count of layers.
inline constexpr int kEveryLayer = 1 << 20;

struct Plan {
  std::optional<int> software_year;  ///< unset for the newest
  int micro_batch = 1;
  int zero = 0;
  int64_t bucket_elements = 500'000'000;  ///< a block's parameters travel in buckets of at most this, or one parameter
  int prefetch = 1;                       ///< blocks whose weights ZeRO-3 gathers ahead of the one that runs
  Recompute recompute = Recompute::none;
  std::optional<int> recompute_layers;
  std::vector<int> recompute_by_stage;  ///< see recomputed_in_stage()
  int recompute_interval = 1;
  std::optional<bool> recompute_vision;  ///< unset, the tower is recomputed under full recompute
  bool flash = true;
  bool fuse = true;
  bool fuse_loss = false;
  bool fuse_update = true;
  bool overlap_dp = true;
  bool update_in_backward = false;  ///< each block is updated as soon as its gradients are complete

  std::optional<int> shard_group;
  std::optional<int> regather_group;  ///< ZeRO-3 keeps a second slice, to gather within this many going backward
  int tp = 1;
  bool sp = false;
  bool overlap_tp = false;
  int cp = 1;
  ContextStyle cp_style = ContextStyle::ring;
  int ep = 1;
  std::optional<double> expert_skew;  ///< what an estimate assumes: the busiest card's routed tokens over the mean
  int pp = 1;
  int vpp = 1;
  PipelineSchedule schedule = PipelineSchedule::one_f_one_b;
  std::vector<int> stage_layers;        ///< empty for as even as can be
  bool defer_weight_gradients = false;  ///< in DualPipeV's cool-down
  Offload offload;
  AxisOrder order = kTensorFirst;

  std::optional<int> overlap_pieces;  ///< separate kernels of overlap_tp; unset for one fused kernel
  int ulysses_degree = 2;             ///< of the hybrid style
  int cp_window = 1;
  ContextMask cp_mask = ContextMask::causal;
  bool cp_duplex = true;
  Dispatcher dispatcher = Dispatcher::direct;
  std::optional<bool> grouped_gemm;  ///< unset, the model's code decides
  bool fuse_permute = false;
  bool fuse_accumulation = false;
  bool reuse_fp32_param = false;
  int loss_chunk = 0;  ///< positions that the head takes at a time; 0 is all
  bool recompute_in_advance = false;

  // Counts of each stage's layers. The last two start after the layers that recompute more.
  int swap_attention = 0;
  int recompute_mlp = 0;
  int recompute_activation = 0;
  int recompute_norm = 0;

  std::optional<int> etp;      ///< tensor parallelism inside the experts; unset for tp
  double expert_capacity = 0;  ///< the tokens that a card may send to one expert, over the mean; 0 is no limit
  DropPolicy drop_policy = DropPolicy::shares;
  bool pad_to_capacity = false;
  bool overlap_ep = false;  ///< all-to-alls run beside the shared expert, and beside the experts' weight gradients
  bool overlap_micro_batches = false;  ///< one's forward pass is interleaved with another's backward pass
  ExpertRecompute recompute_experts = ExpertRecompute::none;
  LatentRecompute recompute_latent = LatentRecompute::none;
  LatentPadding latent_padding = LatentPadding::none;

  [[nodiscard]] int expert_tp() const { return etp.value_or(tp); }
};

enum class ScalerRule {
  none,      ///< the scale stays at 1 and nothing is skipped: fp32 and bf16
  fixed,     ///< the scale stays at `initial`, and an overflow skips the step
  standard,  ///< PyTorch's rule, held between `min` and `max`
  pytorch,
  deepspeed,
  megatron,
};

/// The defaults of the rule are filled in. A rule with no floor has `min` 0, and one with no ceiling an infinite `max`.
struct LossScale {
  ScalerRule rule = ScalerRule::none;
  double initial = 1;
  int window = 2000;
  int hysteresis = 1;
  bool consecutive_hysteresis = false;  ///< DeepSpeed's setting of that name
  double min = 1;
  double max = 0x1p24;
};

struct Precision {
  DType dtype = DType::bf16;
  DType grad_dtype = DType::fp32;
  bool master = true;  ///< otherwise the optimizer updates the weights themselves, and its moments are in `dtype`
  LossScale loss_scale;
  DType moment_dtype = DType::fp32;  ///< beside master weights
  bool also_train_master = true;     ///< for the parts that train in full beside LoRA
  Fp8 fp8;
};

enum class LrSchedule { constant, linear, cosine };

class Sequences;

struct Train {
  int steps = 50;
  int64_t seq = 4096;
  int64_t global_batch = 64;
  double lr = 3e-4;
  int warmup_steps = 0;
  LrSchedule lr_schedule = LrSchedule::constant;
  double beta1 = 0.9;
  double beta2 = 0.95;
  double eps = 1e-8;
  double weight_decay = 0.1;
  double clip = 1;
  double balance_loss = 0;      ///< its weight in the objective
  double mtp_loss = 0.1;        ///< likewise, shared among the layers of multi-token prediction
  double router_bias_rate = 0;  ///< by which each step moves a router's selection bias
  std::uint64_t seed = 0;
  std::filesystem::path data;  ///< empty for the built-in language
  bool allow_miniature = true;

  ObjectiveKind objective = ObjectiveKind::next_token;
  Preference preference;
  OptimizerKind optimizer = OptimizerKind::adamw;
  Muon muon;
  Dropout dropout;

  std::optional<Lora> lora;
  ModelParts freeze;
  int64_t tiles = 1;  ///< of images in each sample, where the model has a vision tower
  Lengths lengths;
  Batching batching = Batching::pad;
  std::optional<Overlong> overlong;  ///< unset, a longer sample is cut, and the reserve is the mean of both
  int64_t pad_multiple = 8;
  double prompt_share = 0;
  std::shared_ptr<const Sequences> sequences;  ///< what make_sequences() gives for the rest of the scenario

  [[nodiscard]] bool is_ragged() const { return lengths.listed || lengths.mean > 0; }
  [[nodiscard]] bool has_pairs() const { return objective != ObjectiveKind::next_token; }
  [[nodiscard]] bool has_reference() const { return objective == ObjectiveKind::dpo; }
  [[nodiscard]] bool is_quantized() const { return lora && lora->quantization != Quantization::none; }
  /// The batch sizes count pairs, where the objective has them.
  [[nodiscard]] int sequences_per_example() const { return has_pairs() ? 2 : 1; }
  [[nodiscard]] int64_t step_sequences() const { return global_batch * sequences_per_example(); }
  /// Whether any weight of the language model, or a copy of it, stays as it was loaded.
  [[nodiscard]] bool freezes_weights() const {
    return lora || has_pairs() || freeze.embedding || freeze.head || freeze.first_layer < freeze.end_layer;
  }
};

/// A default that the user did not set and the answer depends on.
struct AssumedDefault {
  std::string key;
  std::string value;
};

/// A key as the user's files or options gave it.
struct WrittenKey {
  KeyName key;
  std::string json;   ///< the value, with a path made absolute
  std::string place;  ///< where an imported value came from
};

struct Scenario;

/// A key that another tool sets by the plan, as the Trainer keeps a master copy only under DeepSpeed.
struct PlanFollower {
  std::string key;
  std::function<void(Scenario&)> update;
};

struct Scenario {
  std::string name;
  ModelShape model;
  Cluster cluster;
  Plan plan;
  Framework framework;
  Precision precision;
  Train train;
  Decoding decode;
  Loading load;
  Checkpointing checkpoint;
  std::vector<Fault> faults;
  std::vector<Pitfall> pitfalls;
  Recovery recovery;
  std::vector<Strategy> strategies;
  std::vector<AssumedDefault> defaults;
  std::vector<Unmodelled> unmodelled;
  std::vector<PlanFollower> plan_followers;
  std::set<std::string> switches;   ///< the options that another tool's file has on, for that tool's own checks
  std::vector<std::string> notes;   ///< what the user's files ask for and we do otherwise
  KeyPaths stated;                  ///< the keys set in a scenario file, by a flag or by --set: constraints
  KeyPaths imported;                ///< the keys that come from another tool's files: a baseline. None is in both
  std::vector<WrittenKey> written;  ///< both of those as they were loaded, in the order of the key table

  [[nodiscard]] bool has(PitfallKind kind) const { return std::ranges::count(pitfalls, kind, &Pitfall::kind) > 0; }
  /// Whether the user or their files set the key.
  [[nodiscard]] bool gives(KeyName key) const { return stated.contains(key) || imported.contains(key); }
  /// Whether the files have a setting of that name that is not modelled.
  [[nodiscard]] bool leaves_out(std::string_view setting) const {
    return std::ranges::count(unmodelled, setting, &Unmodelled::setting) > 0;
  }
  /// Whether that option of another tool's file gave one of the keys, and nothing has replaced it.
  [[nodiscard]] bool has_key_from(std::string_view option) const {
    return std::ranges::any_of(written, [&](const WrittenKey& key) { return key.place.ends_with(option); });
  }
  [[nodiscard]] int replicas() const { return replicas_under(plan); }
  [[nodiscard]] int replicas_under(const Plan& any) const { return cluster.cards / any.tp / any.cp / any.pp; }
  /// The image tokens that open each sample.
  [[nodiscard]] int64_t image_tokens() const {
    return model.vision ? train.tiles * model.vision->tokens_per_tile() : 0;
  }
  [[nodiscard]] int micro_batch_sequences() const { return plan.micro_batch * train.sequences_per_example(); }
  [[nodiscard]] int64_t micro_batches() const { return micro_batches_under(plan); }
  [[nodiscard]] int64_t micro_batches_under(const Plan& any) const {
    return train.global_batch / replicas_under(any) / any.micro_batch;
  }
};

}  // namespace shardlab
