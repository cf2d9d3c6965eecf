#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// The emulated time to write, or to read, the fp32 weights and both moments of what trains.
inline double checkpoint_seconds(const Checkpointing& checkpoint, int64_t parameters) {
  constexpr double kBytesPerParameter = 12;
  return kBytesPerParameter * static_cast<double>(parameters) / checkpoint.storage_bytes_per_s;
}

/// A checkpoint has no frozen weights, so a restart reads those from where the job first did.
inline double frozen_load_seconds(const Scenario& scenario, int64_t parameters, int64_t trainable) {
  const int64_t frozen = scenario.train.lora ? parameters : parameters - trainable;
  return static_cast<double>(frozen * element_bytes(scenario.precision.dtype)) / scenario.load.storage_bytes_per_s;
}

}  // namespace shardlab
