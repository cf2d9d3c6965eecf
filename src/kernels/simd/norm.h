#pragma once

#include "kernels/norm.h"
#include "kernels/simd/elementwise.h"

namespace shardlab::kernels::SHARDLAB_ISA {

[[gnu::flatten]] inline void normalize(NormKind kind, float eps, ConstMatrix x, ConstMatrix gain, ConstMatrix bias,
                                       Matrix y, Matrix stats) {
  const auto width = static_cast<float>(x.cols);
  with_fixed_dtype(std::tie(x, gain, bias, y), [&] {
    for (int64_t row = 0; row < x.rows; ++row) {
      const auto value = [&](int64_t col, int64_t count) { return load(x, row, col, count); };
      const float mean = kind == NormKind::layer ? sum_over_row(x.cols, value) / width : 0;
      const float squares = sum_over_row(x.cols, [&](int64_t col, int64_t count) {
        const Vec centred = keep_first(count, value(col, count) - mean);
        return centred * centred;
      });
      const float rstd = 1 / __builtin_sqrtf(squares / width + eps);
      for_each_vector(x.cols, [&](int64_t col, int64_t count) {
        Vec result = (value(col, count) - mean) * rstd;
        if (gain.present()) result *= load(gain, 0, col, count);
        if (bias.present()) result += load(bias, 0, col, count);
        store(y, row, col, count, result);
      });
      floats_of(stats, row)[0] = mean;
      floats_of(stats, row)[1] = rstd;
    }
  });
}

inline Vec load_normalized(const ConstMatrix& x, const ConstMatrix& stats, int64_t row, int64_t col, int64_t count) {
  const float* row_stats = floats_of(stats, row);
  return keep_first(count, (load(x, row, col, count) - row_stats[0]) * row_stats[1]);
}

/// With n the normalised x and g = dy * gain: dx = (g - mean(g) - n mean(g n)) / deviation. RMSNorm has no mean(g).
[[gnu::flatten]] inline void normalize_backward(NormKind kind, ConstMatrix dy, ConstMatrix x, ConstMatrix stats,
                                                ConstMatrix gain, Matrix dx) {
  const auto width = static_cast<float>(x.cols);
  with_fixed_dtype(std::tie(dy, x, gain, dx), [&] {
    for (int64_t row = 0; row < x.rows; ++row) {
      const auto gradient = [&](int64_t col, int64_t count) {
        const Vec value = load(dy, row, col, count);
        return gain.present() ? value * load(gain, 0, col, count) : value;
      };
      const auto projected = [&](int64_t col, int64_t count) {
        return gradient(col, count) * load_normalized(x, stats, row, col, count);
      };
      const float mean = kind == NormKind::layer ? sum_over_row(x.cols, gradient) / width : 0;
      const float projection = sum_over_row(x.cols, projected) / width;
      const float rstd = floats_of(stats, row)[1];
      for_each_vector(x.cols, [&](int64_t col, int64_t count) {
        const Vec along = load_normalized(x, stats, row, col, count) * projection;
        store(dx, row, col, count, (gradient(col, count) - mean - along) * rstd);
      });
    }
  });
}

[[gnu::flatten]] inline void accumulate_gain_gradient(ConstMatrix dy, ConstMatrix x, ConstMatrix stats, Matrix dgain) {
  with_fixed_dtype(std::tie(dy, x), [&] {
    accumulate_columns(x.rows, dgain, [&](int64_t row, int64_t col, int64_t count) {
      return load(dy, row, col, count) * load_normalized(x, stats, row, col, count);
    });
  });
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
