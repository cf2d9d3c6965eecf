#pragma once

#include "kernels/scratch.h"

namespace shardlab {

/// An fp32 matrix that stands for a kernel's on-chip accumulators, so it takes no HBM. It is valid until the thread's
/// next call.
inline kernels::Matrix accumulator_like(kernels::ConstMatrix shape) {
  thread_local kernels::Scratch scratch;
  return scratch.matrix(shape.rows, shape.cols);
}

}  // namespace shardlab
