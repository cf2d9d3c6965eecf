#pragma once

#include "training/execute/card.h"
#include "training/execute/share.h"

namespace shardlab {

/// How a step went over all the cards. Trivially copyable, so that it can pass between processes.
struct StepReport {
  Verdict verdict = Verdict::applied;
  StepOutcome outcome;
  StepRecord record;  ///< with no time: that comes from the timeline
  MemoryBytes memory;
  SentBytes sent;
  RoutingTally routing;                               ///< of every step so far
  std::optional<FailedAllocation> failed_allocation;  ///< of the lowest card that ran out; no further step can run
  bool is_stalled = false;                            ///< no further step can run then either
  std::optional<NonFinite> first_non_finite;  ///< on the lowest card that made one itself, where the detectors are on
  std::optional<ResultSite> first_saturation;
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
  Executor(const Workload& workload, Processes& processes, MemoryTracker::Limit limit, OpHooks hooks = {});

  /// Step 0 is the set-up.
  StepReport run_step(int step) { return run_step(StepRequest{.step = step, .batch = step}); }
  StepReport run_step(const StepRequest& request);

  // Of the last step
  std::vector<Stall> stalls();  ///< of every card
  [[nodiscard]] const std::vector<double>& replica_losses() const { return replica_losses_; }
  std::vector<GradientStats> gradient_stats();
  [[nodiscard]] const std::vector<ExpertLoad>& expert_loads() const { return expert_loads_; }
  /// Whether a card that saturates hid an infinity or a NaN of the forward pass.
  bool saturated_going_forward();

  // Of the last step that was inspected
  InspectionTotals inspection();
  std::optional<ReplicaMismatch> find_gradient_mismatch();

  // Between steps
  [[nodiscard]] ControlState control_state() const { return control_; }
  /// This process's part of the state, by card.
  ShardsByCard state_shards();
  /// Every card's weights, master and slots as they are, where state_shards() has one copy of each. They fit this
  /// program alone.
  ShardsByCard own_copies();
  void restore_copies(const ShardsByCard& copies);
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
  /// Returns the step's expert_imbalance.
  std::optional<double> gather_expert_loads();

  /// What `of_card` lists for each card, from every process.
  template <typename OfCard>
  auto gather(OfCard of_card) {
    std::decay_t<std::invoke_result_t<OfCard, Card&>> own;
    for (auto& [index, card] : cards_) std::ranges::copy(of_card(card), std::back_inserter(own));
    return share(processes_, own);
  }
  /// Likewise a value from each slice of the master weights.
  template <typename OfSlice>
  auto gather_from_masters(OfSlice of_slice) {
    return gather([&](Card& card) {
      std::vector<std::invoke_result_t<OfSlice, BucketPlace, kernels::Matrix>> own;
      for (const BucketPlace& place : trained_places(workload_.program, card.index())) {
        own.push_back(
            of_slice(place, card.tensors().find(workload_.program.buckets[place.bucket].master, {place.layer})));
      }
      return own;
    });
  }

  const Workload& workload_;
  Processes& processes_;
  OpHooks hooks_;
  Fabric fabric_;
  std::map<int, Card> cards_;
  ControlState control_;
  std::vector<double> replica_losses_;
  std::vector<ExpertLoad> expert_loads_;
};

}  // namespace shardlab
