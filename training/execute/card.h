#pragma once

#include <functional>

#include "collectives/fabric.h"
#include "training/execute/messenger.h"
#include "training/predict/ledger.h"

namespace shardlab {

/// Sees each op just after it has run, on the card's own thread, and may change its operands.
using OpHook = std::function<void(const OpContext&)>;

/// An emulated card: a place in its stage's actions, an HBM allocator and its tensors.
class Card {
 public:
  Card(const Workload& workload, int index, Transport& transport, Ledger::Limit limit, const OpHook& after_op);

  /// Step 0 is the set-up.
  void begin(int step);
  /// Runs until the step is over, a message is lacking or the HBM is full.
  CardProgress resume();

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] const StepControl& control() const { return control_; }
  [[nodiscard]] const std::optional<Exhaustion>& exhaustion() const { return exhaustion_; }
  [[nodiscard]] MemoryBytes memory() const { return ledger_.summary(); }
  [[nodiscard]] const RoutingTally& routing() const { return routing_; }
  PerLinkClass<int64_t> take_sent_bytes() { return messenger_.take_sent_bytes(); }

  /// This card's part of the sum that is the weights' digest.
  std::uint64_t digest_part();

 private:
  /// Moves on to the next op that should run, if there is one.
  bool seek();
  [[nodiscard]] const Call& call() const { return program_.routines[(*actions_)[action_].routine][call_]; }
  [[nodiscard]] OpContext context();
  [[nodiscard]] Bindings bindings_for(const Op& op, Site site);
  bool start(const OpContext& context);

  const Workload& workload_;
  const Program& program_;
  int index_;
  const OpHook& after_op_;
  Ledger ledger_;
  TensorStore tensors_;
  Messenger messenger_;
  StepControl control_;
  TokenPositions positions_;
  RoutingTally routing_;
  Operands operands_;
  std::optional<Exhaustion> exhaustion_;

  int step_ = 0;
  const std::vector<Action>* actions_ = nullptr;
  std::size_t action_ = 0;
  std::size_t call_ = 0;
  std::size_t op_ = 0;
  bool op_started_ = false;
};

}  // namespace shardlab
