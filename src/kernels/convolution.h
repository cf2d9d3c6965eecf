// A causal depthwise convolution followed by SiLU, over one sample. x and y are [tokens, channels]. `weight` is
// [channels, taps] in the order of PyTorch's conv1d: the last tap multiplies the current token.
#pragma once

#include "kernels/matrix.h"

namespace shardlab::kernels {

void convolve(ConstMatrix x, ConstMatrix weight, Matrix y);

/// Overwrites dx. Both backward kernels recompute what SiLU was applied to, so only x need be kept.
void convolve_backward(ConstMatrix dy, ConstMatrix x, ConstMatrix weight, Matrix dx);

/// Adds to dweight.
void accumulate_convolution_gradient(ConstMatrix dy, ConstMatrix x, ConstMatrix weight, Matrix dweight);

}  // namespace shardlab::kernels
