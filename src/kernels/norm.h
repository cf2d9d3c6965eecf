#pragma once

#include "kernels/matrix.h"

namespace shardlab::kernels {

/// LayerNorm subtracts each row's mean; RMSNorm does not.
enum class NormKind { rms, layer };

/// y = normalised x * gain + bias, with gain and bias [1, cols] and optional. `stats` is fp32 [rows, 2]: the mean (zero
/// under RMSNorm) and the reciprocal deviation.
void normalize(NormKind kind, float eps, ConstMatrix x, ConstMatrix gain, ConstMatrix bias, Matrix y, Matrix stats);

/// dx may be dy.
void normalize_backward(NormKind kind, ConstMatrix dy, ConstMatrix x, ConstMatrix stats, ConstMatrix gain, Matrix dx);

/// Adds to dgain, and to dbias where it is present.
void accumulate_norm_gradients(ConstMatrix dy, ConstMatrix x, ConstMatrix stats, Matrix dgain, Matrix dbias);

}  // namespace shardlab::kernels
