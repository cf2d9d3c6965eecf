#include "kernels/adamw.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/backend.h"
#include "kernels/checks.h"

namespace shardlab::kernels {
namespace {

/// Ties go to even, and a NaN is made quiet.
float round_to_bf16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return std::bit_cast<float>((std::isnan(x) ? bits | 0x400000U : bits + 0x7fffU + ((bits >> 16U) & 1U)) & 0xffff0000U);
}

float load_bf16(ConstMatrix x, int64_t col) {
  std::uint16_t bits = 0;
  std::memcpy(&bits, x.data + sizeof(bits) * col, sizeof(bits));
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

void store_bf16(Matrix y, int64_t col, float value) {
  const auto bits = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(round_to_bf16(value)) >> 16U);
  std::memcpy(y.data + sizeof(bits) * col, &bits, sizeof(bits));
}

/// Each of PyTorch's kernels works in fp32 and rounds what it stores. Clipping is always a kernel of its own.
void adamw_in_bf16(const AdamWFactors& factors, bool is_fused, ConstMatrix gradient, Matrix weights, Matrix means,
                   Matrix variances) {
  const auto stored = [&](float x) { return is_fused ? x : round_to_bf16(x); };
  for (int64_t col = 0; col < weights.cols; ++col) {
    const float grad = round_to_bf16(load_bf16(gradient, col) * factors.gradient);
    const float old_mean = load_bf16(means, col);
    const float mean = stored(old_mean + (grad - old_mean) * factors.mean_rate);
    const float variance =
        stored(stored(load_bf16(variances, col) * factors.beta2) + factors.variance_rate * grad * grad);
    const float deviation = stored(stored(stored(std::sqrt(variance)) * factors.deviation) + factors.eps);
    const float decayed = stored(load_bf16(weights, col) * (1 - factors.decay));
    store_bf16(weights, col, decayed - factors.step_size * mean / deviation);
    store_bf16(means, col, mean);
    store_bf16(variances, col, variance);
  }
}

}  // namespace

void adamw(const AdamWStep& step, ConstMatrix gradient, Matrix master, Matrix mean, Matrix variance) {
  expect_shape("adamw: the gradient", gradient, 1, master.cols);
  const bool is_bf16 = gradient.dtype == DType::bf16 && master.dtype == DType::bf16 && mean.dtype == DType::bf16 &&
                       variance.dtype == DType::bf16;
  for (const Matrix& state : {master, mean, variance}) {
    (is_bf16 ? expect_shape : expect_fp32)("adamw: the state", state, 1, master.cols);
  }
  ensure(step.count > 0, "adamw: the step count is {} and must be at least 1", step.count);
  const auto count = static_cast<double>(step.count);
  const AdamWFactors factors = {.gradient = static_cast<float>(step.gradient_factor),
                                .mean_rate = static_cast<float>(1 - step.beta1),
                                .beta2 = static_cast<float>(step.beta2),
                                .variance_rate = static_cast<float>(1 - step.beta2),
                                .deviation = static_cast<float>(1 / std::sqrt(1 - std::pow(step.beta2, count))),
                                .eps = static_cast<float>(step.eps),
                                .step_size = static_cast<float>(step.lr / (1 - std::pow(step.beta1, count))),
                                .decay = static_cast<float>(step.lr * step.weight_decay)};
  if (is_bf16) return adamw_in_bf16(factors, step.is_fused, gradient, master, mean, variance);
  backend().adamw(factors, gradient, master, mean, variance);
}

double sum_of_squares(ConstMatrix x) {
  expect_floating("sum_of_squares: x", x);
  return backend().sum_of_squares(x);
}

}  // namespace shardlab::kernels
