#pragma once

#include "training/execute/ops/op_context.h"

namespace shardlab {

/// The faults of one step that change real values, on the cards that are really trained.
class Corruption {
 public:
  void clear() { *this = {}; }
  void spoil_batch() { spoils_batch_ = true; }
  /// `kind` is nan_gradient or inf_activation.
  void aim(FaultKind kind, int card) { targets_.push_back({kind, card}); }

  /// Cards may call it at once: each changes only its own targets.
  void after_op(const OpContext& context);

 private:
  struct Target {
    FaultKind kind = FaultKind::nan_gradient;
    int card = 0;
    bool is_hit = false;
  };

  bool spoils_batch_ = false;
  std::vector<Target> targets_;
};

}  // namespace shardlab
