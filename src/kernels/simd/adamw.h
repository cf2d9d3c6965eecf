#pragma once

#include "kernels/backend.h"
#include "kernels/simd/formats.h"

namespace shardlab::kernels::SHARDLAB_ISA {

[[gnu::flatten]] inline void adamw(AdamWFactors factors, ConstMatrix gradient, Matrix master, Matrix mean,
                                   Matrix variance) {
  for_each_vector(master.cols, [&](int64_t col, int64_t count) {
    const Vec grad = load(gradient, 0, col, count) * factors.gradient;
    const Vec old_mean = load(mean, 0, col, count);
    const Vec new_mean = old_mean + (grad - old_mean) * factors.mean_rate;
    const Vec new_variance = load(variance, 0, col, count) * factors.beta2 + grad * factors.variance_rate * grad;
    const Vec direction = new_mean / (square_root(new_variance) * factors.deviation + factors.eps);
    const Vec weight = load(master, 0, col, count);
    // Weight decay is added to the update, because 1 - decay in fp32 would keep few of its digits.
    store(master, 0, col, count, weight - (weight * factors.decay + direction * factors.step_size));
    store(mean, 0, col, count, new_mean);
    store(variance, 0, col, count, new_variance);
  });
}

[[gnu::flatten]] inline double sum_of_squares(ConstMatrix x) {
  DoubleSum sum;
  for (int64_t row = 0; row < x.rows; ++row) {
    for_each_vector(x.cols, [&](int64_t col, int64_t count) { sum.add_square(load(x, row, col, count)); });
  }
  return sum.total();
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
