#pragma once

#include <vector>

#include "kernels/matrix.h"

namespace shardlab {

/// An fp32 matrix that stands for a kernel's on-chip accumulators, so it takes no HBM. It is valid until the thread's
/// next call.
inline kernels::Matrix accumulator_like(kernels::ConstMatrix shape) {
  thread_local std::vector<float> values;
  if (std::ssize(values) <= shape.elements()) values.resize(shape.elements() + 1);
  return kernels::matrix_of(values.data(), shape.rows, shape.cols);
}

}  // namespace shardlab
