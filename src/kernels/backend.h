// What each instruction set provides. The public functions check their arguments and then call these.
#pragma once

#include "kernels/adamw.h"
#include "kernels/attention.h"
#include "kernels/elementwise.h"
#include "kernels/gemm_block.h"
#include "kernels/loss.h"
#include "kernels/norm.h"
#include "kernels/rope.h"

namespace shardlab::kernels {

/// Queries that attention takes at a time: a whole number of vectors on every instruction set.
inline constexpr int64_t kQueryBlock = 32;

/// Scaled scores, transposed to [keys, kQueryBlock] so that each query has a lane and no step sums across a vector.
/// Arguments that go with a block have one element for each query.
struct ScoreBlock {
  float* scores = nullptr;
  int64_t first_key = 0;
  int64_t keys = 0;
  const std::int32_t* begin = nullptr;  ///< each query's visible keys
  const std::int32_t* end = nullptr;
};

struct AdamWFactors {
  float gradient = 0;
  float mean_rate = 0;  ///< 1 - beta1
  float beta2 = 0;
  float variance_rate = 0;  ///< 1 - beta2
  float deviation = 0;      ///< corrects the bias of the variance's root
  float eps = 0;
  float step_size = 0;
  float decay = 0;
};

/// The sum of exp(x) over a row is exp(shift) * sum.
struct ExpSum {
  float shift = 0;
  double sum = 0;
};

struct Backend {
  GemmKernels gemm;
  GemmKernels gemm_bf16;

  decltype(&kernels::convert) convert;
  decltype(&kernels::add) add;
  decltype(&kernels::multiply) multiply;
  decltype(&kernels::scale) scale;
  decltype(&kernels::accumulate_rows) accumulate_rows;
  decltype(&kernels::activate) activate;
  decltype(&kernels::activate_backward) activate_backward;
  decltype(&kernels::swiglu) swiglu;
  decltype(&kernels::swiglu_backward) swiglu_backward;
  decltype(&kernels::clamped_swiglu) clamped_swiglu;
  decltype(&kernels::clamped_swiglu_backward) clamped_swiglu_backward;
  decltype(&kernels::soft_cap) soft_cap;
  decltype(&kernels::soft_cap_backward) soft_cap_backward;
  void (*scale_rows)(ConstMatrix x, const float* factors, Matrix y);
  void (*dot_rows)(ConstMatrix a, ConstMatrix b, float* dots);

  decltype(&kernels::normalize) normalize;
  decltype(&kernels::normalize_backward) normalize_backward;
  void (*accumulate_gain_gradient)(ConstMatrix dy, ConstMatrix x, ConstMatrix stats, Matrix dgain);
  decltype(&kernels::rotate) rotate;

  ExpSum (*sum_exp)(ConstMatrix row);
  /// y = scale * (exp(row - shift) - 1 at the column `target`, which may lie outside)
  void (*scaled_exp)(ConstMatrix row, float shift, float scale, int64_t target, Matrix y);
  decltype(&kernels::softmax_backward) softmax_backward;
  /// Folds a block into each query's running maximum and sum, and leaves its weights in place of the scores. What was
  /// weighted by earlier blocks must be multiplied by `rescale`.
  void (*online_softmax)(const ScoreBlock& block, float* maximum, float* sum, float* rescale);
  /// Turns scores into probabilities p, and their gradient dp into scale * p * (dp - delta).
  void (*score_gradients)(const ScoreBlock& block, const float* lse, const float* delta, float scale, float* gradient);

  void (*adamw)(AdamWFactors factors, ConstMatrix gradient, Matrix master, Matrix mean, Matrix variance);
  decltype(&kernels::sum_of_squares) sum_of_squares;
};

extern const Backend kPortableBackend;
extern const Backend kAvx2Backend;
extern const Backend kAvx512Backend;
extern const Backend kAvx512Bf16Backend;
extern const Backend kNeonBackend;

/// The kernels of the active instruction set.
const Backend& backend();

}  // namespace shardlab::kernels
