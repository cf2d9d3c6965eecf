// What a compiled program asks of a card, summed from its blocks for each layer. No op, block or layer is known here by
// its kind or its name, and no two layers are taken to be alike.
#pragma once

#include <algorithm>
#include <memory>

#include "training/predict/links.h"

namespace shardlab::search {

struct Load {
  double compute_s = 0;   ///< of the compute stream, with the waits of each block for its own communication
  double host_s = 0;      ///< of the launches
  double side_s = 0;      ///< of one other stream
  double bytes = 0;       ///< allocated and not freed
  double paired_s = 0;    ///< as `compute_s`, if another pass hid all the exchanges with the experts
  double exchange_s = 0;  ///< of the expert group's stream

  /// Each of the three does one thing at a time, so the work cannot end sooner than the busiest does.
  [[nodiscard]] double seconds() const { return std::max({compute_s, host_s, side_s}); }
  /// Likewise for passes that take turns with each other.
  [[nodiscard]] double paired_seconds() const { return std::max({paired_s, host_s, side_s, exchange_s}); }

  /// For loads whose `side_s` is of the same stream.
  [[nodiscard]] Load plus(const Load& other, double times = 1) const {
    return {compute_s + times * other.compute_s, host_s + times * other.host_s,
            side_s + times * other.side_s,       bytes + times * other.bytes,
            paired_s + times * other.paired_s,   exchange_s + times * other.exchange_s};
  }
  /// For loads whose side streams may differ, and so may run at once.
  [[nodiscard]] Load beside(const Load& other) const {
    Load both = plus(other);
    both.side_s = std::max(side_s, other.side_s);
    return both;
  }
};

/// A model's parts are numbered in order: all the layers of any vision tower, what else the first stage runs outside
/// its layers, each language layer, and what the last stage runs outside its layers.
inline constexpr int kFirstLayerPart = 2;

struct PartLoads {
  std::shared_ptr<const std::vector<Load>> totals;  ///< of the parts before each

  /// Of the parts from `first` up to, but not including, `end`.
  [[nodiscard]] Load of(int first, int end) const { return (*totals)[end].plus((*totals)[first], -1); }
};

/// A backward pass includes any weight gradients that the schedule defers.
struct StepLoads {
  PartLoads forward;  ///< of the mean micro-batch, with nothing that is done once a step
  PartLoads backward;
  PartLoads first_forward;  ///< of the step's first micro-batch
  PartLoads last_backward;
  PartLoads reduce;  ///< only the state has this and the next two
  PartLoads update;
  PartLoads resident;           ///< its bytes are the state that a card holds all through a step
  int first_backward_part = 0;  ///< the lowest language layer that has a backward pass, or else the last part
  bool ends_share_weights =
      false;  ///< the first and the last stage each hold the embedding's table, and sum its gradients
};

/// A block that touches a tensor of a micro-batch handles activations. Any other handles state, and costs the same
/// whatever the micro-batch.
enum class Blocks { activations, state };

/// The program has one chunk on each stage, and to read its state, at least three micro-batches.
StepLoads read_loads(Program program, const Links& links, Blocks blocks);

/// The loads of activations after a change that takes `from` to `to`, and touches no op in which `loads` differs from
/// `from`.
StepLoads with_difference(StepLoads loads, const StepLoads& from, const StepLoads& to);

}  // namespace shardlab::search
