#pragma once

#include <functional>

#include "collectives/transport/fabric.h"
#include "training/execute/inspection.h"
#include "training/execute/messenger.h"
#include "training/predict/memory/memory_tracker.h"

namespace shardlab {

using OpHook = std::function<void(const OpContext&)>;

/// How faults and pitfalls reach a card. All are called on the card's own thread.
struct OpHooks {
  OpHook after;  ///< sees each op just after it has run, and may change its operands
  OpHook run_local = run_local_op;
  /// Whether the card takes part in a collective.
  std::function<bool(const OpContext&)> joins = [](const OpContext& /*context*/) { return true; };
};

/// Where a card stands in a step that cannot end.
struct Stall {
  int card = 0;
  int awaited = 0;  ///< the card itself if it has stopped and waits for no one
  OpKind op = OpKind::move;
  Group group = Group::self;
  Call call;
  std::array<std::size_t, 3> place{};  ///< its action, call and op
  bool has_finished = false;

  [[nodiscard]] bool is_silent() const { return !has_finished && awaited == card; }
};

/// An emulated card: a place in its stage's actions, an HBM allocator and its tensors.
class Card {
 public:
  Card(const Workload& workload, int index, Transport& transport, MemoryTracker::Limit limit, const OpHooks& hooks);

  void begin(const StepRequest& request);
  /// Runs until the step is over, a message is lacking or the HBM is full.
  CardProgress resume();

  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] const StepControl& control() const { return control_; }
  [[nodiscard]] const std::optional<FailedAllocation>& failed_allocation() const { return failed_allocation_; }
  [[nodiscard]] MemoryBytes memory() const { return tracker_.summary(); }
  [[nodiscard]] const RoutingLog& routing() const { return routing_; }
  PerLinkClass<int64_t> take_sent_bytes() { return messenger_.take_sent_bytes(); }

  [[nodiscard]] const NumericsWatch& watch() const { return watch_; }
  [[nodiscard]] const Inspection& inspection() const { return inspection_; }
  [[nodiscard]] const std::optional<ResultSite>& first_saturation() const { return first_saturation_; }
  [[nodiscard]] Stall stall() const;

  /// For the training state, between steps.
  TensorStore& tensors() { return tensors_; }

 private:
  /// Moves on to the next op that should run, if there is one.
  bool seek();
  [[nodiscard]] const Call& call() const { return program_.routines[(*actions_)[action_].routine][call_]; }
  [[nodiscard]] OpContext context();
  const TokenPositions& positions_of(int micro_batch);
  [[nodiscard]] Bindings bindings_for(const OpContext& context);
  void inspect_results(const OpContext& context);
  bool start(const OpContext& context);

  const Workload& workload_;
  const Program& program_;
  int index_;
  const OpHooks& hooks_;
  MemoryTracker tracker_;
  TensorStore tensors_;
  Messenger messenger_;
  StepControl control_;
  std::map<int, TokenPositions> positions_;  ///< by micro-batch
  RoutingLog routing_;
  NumericsWatch watch_;
  Inspection inspection_;
  std::optional<ResultSite> first_saturation_;
  Operands operands_;
  std::optional<FailedAllocation> failed_allocation_;

  bool halts_ = false;
  const std::vector<Action>* actions_ = nullptr;
  std::size_t action_ = 0;
  std::size_t call_ = 0;
  std::size_t op_ = 0;
  bool op_started_ = false;
};

}  // namespace shardlab
