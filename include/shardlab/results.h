// What an estimate and a run return. Times and card memory are emulated, never measured on the host.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace shardlab {

/// The fullest card.
struct MemoryBytes {
  std::int64_t budget = 0;   ///< what the allocator may reserve, after the runtime and the communicators
  std::int64_t weights = 0;  ///< what the card owns, as are gradients and optimizer
  std::int64_t gradients = 0;
  std::int64_t optimizer = 0;
  std::int64_t activations = 0;  ///< at the peak, as are buffers
  std::int64_t buffers = 0;
  std::int64_t resident = 0;  ///< allocated between steps
  std::int64_t peak_allocated = 0;
  std::int64_t peak_reserved = 0;
  std::int64_t communicators = 0;  ///< held outside the budget
  std::int64_t host = 0;           ///< the most that any card's rank holds in host memory at one time
  std::int64_t device = 0;         ///< the peak that npu-smi or nvidia-smi shows, with the runtime and communicators
  bool operator==(const MemoryBytes&) const = default;
};

/// In one step, the most that any card sends on each kind of link.
struct SentBytes {
  std::int64_t card_link = 0;  ///< HCCS, UB or NVLink
  std::int64_t pcie = 0;
  std::int64_t network = 0;
  bool operator==(const SentBytes&) const = default;
};

/// Parts of a step that sum to its length: what the busiest stage's compute stream did or waited for.
struct StepParts {
  double compute_s = 0;
  double recompute_s = 0;
  double exposed_comm_s = 0;
  double bubble_s = 0;
  double host_s = 0;
  double update_s = 0;
};

/// Live tensors of one name, over all layers and micro-batches.
struct MemoryHolder {
  std::string tensor;
  std::string owner;  ///< weights, gradients, optimizer, activations or buffers
  std::int64_t count = 0;
  std::int64_t bytes = 0;
};

/// A change that was estimated and fits.
struct Remedy {
  std::vector<std::string> settings;  ///< each as `--set` takes it, such as "plan.zero=1"
  double step_s = 0;
  std::int64_t peak_reserved_bytes = 0;
  bool changes_values = false;  ///< it quantises something, so the loss differs. It comes last
};

struct OutOfMemory {
  int card = 0;
  int step = 0;  ///< 0 while the training state is set up
  std::string op;
  std::string tensor;
  std::int64_t requested_bytes = 0;
  std::int64_t allocated_bytes = 0;
  std::int64_t reserved_bytes = 0;
  std::int64_t capacity_bytes = 0;
  std::vector<MemoryHolder> holders;  ///< largest first
  std::vector<Remedy> remedies;       ///< fastest first; empty if none of the changes tried fits
  bool on_host = false;    ///< it is host memory that ran out, and the bytes are one rank's even share of its node's
  bool in_update = false;  ///< the request is the optimizer's
  bool holds_moments = false;  ///< the optimizer's moments are among the holders
};

/// How far off the estimates of published runs were, for the nearest framework and card that have some. Each run's step
/// time was predicted by figures fitted without its whole suite. An error is |emulated / measured - 1|.
struct LikelyError {
  int timed_runs = 0;
  double step_mean = 0;
  double step_nine_in_ten = 0;  ///< nine runs in ten erred by no more
  int runs = 0;                 ///< with those that have no step time, such as those that ran out of memory
  int wrong_verdicts = 0;       ///< on whether they fit
  double memory_mean = 0;       ///< of the peak
  std::string framework;        ///< of those runs
  std::string card;
  double widening = 1;  ///< by which the errors were multiplied, since the job's framework or card is another
};

/// How the weights reach the cards before step 1.
struct LoadPhase {
  std::int64_t card_bytes = 0;  ///< the peak on the fullest card, until its training state is set up
  std::int64_t host_bytes = 0;  ///< likewise for all the ranks of a node
  double storage_s = 0;
  double pcie_s = 0;
};

/// What samples of different lengths cost. The two shares are of the step time.
struct RaggedBatches {
  double padding_share = 0;
  double waiting_share = 0;         ///< for the card with the longest samples
  double padding_token_share = 0;   ///< of the tokens that the cards work on
  std::int64_t longest_tokens = 0;  ///< of a sequence with its padding; the memory figures are for these
};

/// Something in the job that is usually a mistake. docs/reference/findings.md lists the kinds.
struct Finding {
  std::string kind;
  std::string message;
};

/// A step in the steady state. With ragged batches the times are a typical step's, and only real tokens count.
struct Estimate {
  std::int64_t parameters = 0;
  bool fits = false;
  double step_s = 0;
  double tokens_per_s_per_card = 0;
  double mfu = 0;
  StepParts time;
  MemoryBytes memory;  ///< where it does not fit, what it would take on a card with no limit
  SentBytes sent;
  std::optional<OutOfMemory> out_of_memory;
  std::int64_t tokens_per_step = 0;
  std::string bottleneck;                   ///< a sentence; only Job::estimate() gives it and the likely error
  std::optional<LikelyError> likely_error;  ///< from Job::estimate() and from a search
  std::int64_t trainable_parameters = 0;    ///< with LoRA's adapters, which `parameters` leaves out
  std::optional<LoadPhase> load;            ///< only Job::estimate() gives it and the next
  std::optional<RaggedBatches> ragged;      ///< none where every sample has train.seq tokens
  std::vector<Finding> findings;            ///< only from Job::estimate()
  /// Where the samples' lengths are unknown and train.seq tokens do not fit: the most that do. From Job::estimate().
  std::optional<std::int64_t> fits_up_to_tokens;
  std::string framework;           ///< the profile that the figures are of
  std::string launch_fault;        ///< why that framework cannot launch the plan; empty if it can
  std::string bottleneck_name;     ///< in a word or two, such as "compute"
  bool too_close_to_call = false;  ///< `fits` would change within the likely error of the memory

  /// In whole steps, with no failure and no checkpoint.
  [[nodiscard]] double days_to_train(double tokens) const {
    constexpr double kSecondsPerDay = 86'400;
    return std::ceil(tokens / static_cast<double>(tokens_per_step)) * step_s / kSecondsPerDay;
  }
};

/// The small model that was trained in place of one too large for the host.
struct Miniature {
  std::int64_t parameters = 0;
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  std::int64_t ffn = 0;
  std::int64_t heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t vocab = 0;
  std::int64_t seq = 0;
  std::int64_t global_batch = 0;
  std::int64_t micro_batch = 0;
  int cards = 0;
  int tp = 1;
  int cp = 1;
  int pp = 1;
  int vpp = 1;
  int ep = 1;
  std::int64_t experts = 0;
  std::int64_t top_k = 0;
  std::int64_t vision_layers = 0;
  std::int64_t vision_hidden = 0;
};

struct StepRecord {
  int step = 0;  ///< from 1
  double loss = 0;
  double grad_norm = 0;  ///< unscaled, before clipping
  double lr = 0;
  double loss_scale = 1;  ///< after the step
  bool skipped = false;
  double step_s = 0;
  std::int64_t peak_reserved_bytes = 0;    ///< on the fullest card, since its allocator started
  double ended_s = 0;                      ///< on the emulated clock of this invocation
  std::optional<double> balance_loss;      ///< before its weight. `loss` includes neither this nor the next
  std::optional<double> mtp_loss;          ///< the mean over the depths of multi-token prediction
  std::optional<double> expert_imbalance;  ///< the busiest expert's load over the mean, averaged over the layers
  std::optional<double> reward_accuracy;   ///< the share of pairs whose chosen sequence has the higher reward
  std::optional<double> reward_margin;     ///< its mean lead
};

/// How often each of a layer's experts was chosen in a step, over the mean.
struct ExpertLoad {
  int layer = 0;
  std::vector<double> loads;
};

struct Event {
  int step = 0;
  /// A fault's kind, a policy's name, `checkpoint`, `resumed`, `note`, `stopped`, or what a detector found: `overflow`,
  /// `non_finite`, `diverged`, `loss_spike`, `scale_at_floor`, `replicas_differ`, `out_of_memory`, `memory_high`,
  /// `memory_growing`, `slow_card`, `slow_step`, `hung`, `lost_card`, `gave_up`, or one of those in
  /// docs/reference/findings.md.
  std::string kind;
  std::optional<int> card;
  std::string message;
  double at_s = 0;  ///< on the emulated clock of this invocation
};

/// Routed tokens of the busiest over the mean, averaged over every layer and micro-batch. 1 is balanced.
struct RoutingImbalance {
  double experts = 1;
  double cards = 1;  ///< of an expert-parallel group; what `plan.expert_skew` stands for
};

/// Of one layer's gradients, or the embedding's or the head's, unscaled and before clipping.
struct GradientStats {
  std::string unit;  ///< such as "embedding", "layer 3", "vision layer 0" or "head"
  double norm = 0;
  double largest = 0;
  double underflowed_share = 0;  ///< zero, or below the smallest normal number of the model's dtype, once scaled
};

/// This invocation's emulated time at the full model's size. The last four sum to the first.
struct RunClock {
  double total_s = 0;
  double useful_s = 0;  ///< the updates that were kept, each at the time of a step with no fault under the first plan
  double checkpoint_s = 0;
  double recovery_s = 0;  ///< time-outs, restarts and loading
  double wasted_s = 0;    ///< steps that failed, were skipped or were undone, and what slower steps added

  [[nodiscard]] double goodput() const { return total_s > 0 ? useful_s / total_s : 0; }
};

enum class RunStatus { completed, out_of_memory, diverged, hung, lost_card, stopped };

struct RunResult {
  RunStatus status = RunStatus::completed;
  std::vector<StepRecord> steps;
  std::vector<Event> events;
  std::string weights_digest;  ///< empty if the job failed before its weights existed
  std::optional<Miniature> miniature;
  MemoryBytes memory;  ///< counted by the executor, or the full-size program's where a miniature was trained
  SentBytes sent;      ///< likewise
  std::optional<OutOfMemory> out_of_memory;
  std::optional<RoutingImbalance> routing;  ///< of the model that was really trained
  RunClock clock;
  std::vector<GradientStats> gradients;     ///< of the last step that was run, where the detectors are on
  std::optional<double> data_entropy_nats;  ///< of the built-in language: the lowest loss that can be reached
  std::vector<Finding> findings;  ///< of the first plan and of any failed allocation; those of training are events
  /// For each of `steps`, the loss of the first 16 data-parallel replicas that were really trained.
  std::vector<std::vector<double>> replica_losses;
  std::optional<double> gradient_error;  ///< of the first update, relative to that of one card in fp32
  std::vector<ExpertLoad> expert_loads;  ///< in the last step, of the model that was really trained
};

}  // namespace shardlab
