// The faults, recovery policies and checkpoints of a scenario. docs/tasks/recovery.md describes them.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardlab {

enum class FaultKind : std::uint8_t {
  nan_gradient,
  inf_activation,
  bit_flip,
  bad_batch,
  lr_spike,
  memory_leak,
  hbm_pressure,
  long_batch,
  straggler,
  slow_link,
  slow_input,
  card_loss,
  hang,
  outlier,
};

inline constexpr std::array<std::string_view, 14> kFaultNames = {
    "nan_gradient", "inf_activation", "bit_flip",  "bad_batch",  "lr_spike",  "memory_leak", "hbm_pressure",
    "long_batch",   "straggler",      "slow_link", "slow_input", "card_loss", "hang",        "outlier"};

constexpr std::string_view name_of(FaultKind kind) { return kFaultNames.at(static_cast<std::size_t>(kind)); }

enum class FaultyLink : std::uint8_t { card_link, pcie, network };

struct Fault {
  FaultKind kind = FaultKind::nan_gradient;
  std::optional<int> step;                  ///< either this,
  double rate = 0;                          ///< or the chance in each step
  std::optional<int> card;                  ///< drawn from the seed if the kind needs one and none is named
  FaultyLink link = FaultyLink::card_link;  ///< of slow_link
  std::optional<int> steps;                 ///< how long a lasting fault goes on; to the end if unset
  bool repeat = false;                      ///< it strikes again each time that its step is run
  int64_t bytes = 0;                        ///< of memory_leak, each step, and hbm_pressure
  double factor = 1;                        ///< of lr_spike, outlier, long_batch, straggler, slow_link and slow_input
  int bit = 30;                             ///< of bit_flip, in an fp32 master weight
};

enum class Policy : std::uint8_t {
  // on_oom
  empty_cache,
  expandable_segments,
  shrink_micro_batch,
  recompute,
  shard_more,
  offload,
  replan,
  skip_batch,
  restart,  ///< also on_card_loss and on_hang
  // on_nan and on_spike
  ignore,
  skip,
  tighten_clip,
  lower_lr,
  rewarm,
  rollback,
  rollback_skip_data,
  switch_to_bf16,
  // on_card_loss and on_hang
  shrink,
};

inline constexpr std::array<std::string_view, 18> kPolicyNames = {"empty_cache",
                                                                  "expandable_segments",
                                                                  "shrink_micro_batch",
                                                                  "recompute",
                                                                  "shard_more",
                                                                  "offload",
                                                                  "replan",
                                                                  "skip_batch",
                                                                  "restart",
                                                                  "ignore",
                                                                  "skip",
                                                                  "tighten_clip",
                                                                  "lower_lr",
                                                                  "rewarm",
                                                                  "rollback",
                                                                  "rollback_skip_data",
                                                                  "switch_to_bf16",
                                                                  "shrink"};

constexpr std::string_view name_of(Policy policy) { return kPolicyNames.at(static_cast<std::size_t>(policy)); }

struct Recovery {
  std::vector<Policy> on_oom;
  std::vector<Policy> on_nan;
  std::vector<Policy> on_spike;
  std::vector<Policy> on_card_loss;
  std::vector<Policy> on_hang;

  int tries = 3;                ///< of one policy on one incident, where a second try can do more than the first
  int limit = 100;              ///< recoveries in a run
  int spares = 8;               ///< cards that can replace lost ones
  double restart_s = 300;       ///< to start the processes again, before any state is loaded
  double timeout_s = 600;       ///< until a collective that a card never joins fails
  double spike_ratio = 1.15;    ///< a loss this many times the recent median is a spike
  double clip_factor = 0.5;     ///< tighten_clip scales the threshold by this,
  double large_gradient = 100;  ///< while any gradient passes this
  double lr_factor = 0.5;       ///< of lower_lr
  int rewarm_steps = 10;
  double memory_threshold = 0.95;  ///< the share of the budget past which memory is reported
  std::optional<bool> detect;      ///< the detectors that read tensors; by default on with a fault, pitfall or policy

  [[nodiscard]] bool has_policies() const {
    return !(on_oom.empty() && on_nan.empty() && on_spike.empty() && on_card_loss.empty() && on_hang.empty());
  }
};

struct Strategy {
  std::string name;
  Recovery recovery;  ///< the scenario's, with the strategy's keys over it
  std::optional<int> checkpoint_every;
};

struct Checkpointing {
  std::filesystem::path dir;  ///< empty to keep them in memory, and only if a policy may need one
  int every = 10;
  int keep = 3;
  double storage_bytes_per_s = 10e9;  ///< for the whole job
};

}  // namespace shardlab
