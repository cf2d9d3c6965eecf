#pragma once

#include "kernels/elementwise.h"
#include "kernels/scratch.h"
#include "training/execute/tensor_store.h"

namespace shardlab {

/// An fp32 matrix that stands for a kernel's on-chip accumulators, so it takes no HBM. It is valid until the thread's
/// next call.
inline kernels::Matrix accumulator_like(kernels::ConstMatrix shape) {
  thread_local kernels::Scratch scratch;
  return scratch.matrix(shape.rows, shape.cols);
}

/// The values in fp32, valid for as long.
inline std::span<float> widened(kernels::ConstMatrix matrix) {
  const kernels::Matrix wide = accumulator_like(matrix);
  kernels::convert(matrix, wide);
  return values_of(wide);
}

}  // namespace shardlab
