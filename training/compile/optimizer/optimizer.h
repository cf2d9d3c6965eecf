#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "program/op_kind.h"

namespace shardlab {

/// Sharding, offload, checkpoints and byte counts all follow from the slots.
struct Optimizer {
  /// One value for each weight that trains.
  struct Slot {
    std::string name;
    std::optional<DType> dtype;  ///< unset for that of the master weights
  };

  std::string name;
  std::vector<Slot> slots;
  OpKind update;  ///< its operands are "gradient | master weights?" and then the slots
};

inline Optimizer adamw_optimizer(std::optional<DType> moments = {}) {
  return {"Adam", {{"means", moments}, {"variances", moments}}, OpKind::adamw};
}

}  // namespace shardlab
