#pragma once

#include "scenario/scenario.h"

namespace shardlab {

/// The emulated time to write, or to read, the fp32 weights and both moments of a model.
inline double checkpoint_seconds(const Checkpointing& checkpoint, int64_t parameters) {
  constexpr double kBytesPerParameter = 12;
  return kBytesPerParameter * static_cast<double>(parameters) / checkpoint.storage_bytes_per_s;
}

}  // namespace shardlab
