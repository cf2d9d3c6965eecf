#pragma once

#include "training/execute/card.h"

namespace shardlab {

/// How a step went over all the cards. Plain bytes, so that it can pass between processes.
struct StepReport {
  Verdict verdict = Verdict::applied;
  StepOutcome outcome;
  StepRecord record;  ///< with no time: that comes from the timeline
  MemoryBytes memory;
  SentBytes sent;
  RoutingTally routing;                               ///< of every step so far
  std::optional<FailedAllocation> failed_allocation;  ///< of the lowest card that ran out; no further step can run
  bool is_stalled = false;                            ///< likewise
  std::optional<NonFinite> first_non_finite;  ///< on the lowest card that made one itself, where the detectors are on
  std::optional<Spot> first_saturation;
  double least_norm = 0;  ///< that any card clipped by
  double most_norm = 0;
};

/// A card whose slice of the weights differs from most copies of it.
struct ReplicaMismatch {
  int card = 0;
  std::string parameter;  ///< the first of the slice
};

/// Runs a program with real tensors and messages. Every process makes the same calls and gets the same answers.
class Executor {
 public:
  /// The workload must outlive it.
  Executor(const Workload& workload, Processes& processes, Ledger::Limit limit, OpHooks hooks = {});

  /// Step 0 is the set-up.
  StepReport run_step(int step) { return run_step(StepOrders{.step = step, .batch = step}); }
  StepReport run_step(const StepOrders& orders);

  // Of the last step
  std::vector<Stall> stalls();  ///< of every card
  [[nodiscard]] const std::vector<double>& replica_losses() const { return replica_losses_; }
  std::vector<GradientStats> gradient_stats();
  /// Whether a card that saturates hid an infinity or a NaN of the forward pass.
  bool saturated_going_forward();

  // Of the last step that was inspected
  InspectionTotals inspection();
  std::optional<ReplicaMismatch> find_gradient_mismatch();

  // Between steps
  [[nodiscard]] ControlState control_state() const { return control_; }
  /// This process's part of the state, by card.
  std::map<int, std::vector<StateShard>> state_shards();
  std::optional<ReplicaMismatch> find_replica_mismatch();
  /// Whether a weight that trains is not finite in the model's dtype, or its square in fp32.
  bool has_dead_weights();
  /// In the first master weight that the card holds of a layer's matrices.
  void flip_weight_bit(int card, int bit);
  /// Whether the card lacks the value that such a fault changes, as a stage of frozen layers lacks gradients.
  [[nodiscard]] bool is_out_of_reach(FaultKind kind, int card) const;

  /// A hash of the fp32 weights that train, whatever their sharding.
  std::string weights_digest();

 private:
  const Workload& workload_;
  Processes& processes_;
  OpHooks hooks_;
  Fabric fabric_;
  std::map<int, Card> cards_;
  ControlState control_;
  std::vector<double> replica_losses_;
};

}  // namespace shardlab
