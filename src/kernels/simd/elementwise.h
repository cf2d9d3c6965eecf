#pragma once

#include <algorithm>
#include <array>

#include "kernels/simd/formats.h"
#include "kernels/simd/functions.h"

namespace shardlab::kernels::SHARDLAB_ISA {

template <typename Body>
void for_each_row_vector(const Matrix& x, Body body) {
  for (int64_t row = 0; row < x.rows; ++row) {
    for_each_vector(x.cols, [&](int64_t col, int64_t count) { body(row, col, count); });
  }
}

/// y = function(inputs...), a vector at a time.
template <typename Function, typename... Inputs>
void map_elements(Matrix y, Function function, Inputs... inputs) {
  with_fixed_dtype(std::tie(y, inputs...), [&] {
    for_each_row_vector(y, [&](int64_t row, int64_t col, int64_t count) {
      store(y, row, col, count, function(load(inputs, row, col, count)...));
    });
  });
}

/// y = function(x), for kernels whose two dtypes usually differ.
template <typename Function>
void map_between(ConstMatrix x, Matrix y, Function function) {
  const auto map = [&](int64_t row, int64_t col, int64_t count) {
    store(y, row, col, count, function(load(x, row, col, count)));
  };
  with_fixed_dtype(std::tie(x), [&] { with_fixed_dtype(std::tie(y), [&] { for_each_row_vector(y, map); }); });
}

/// The sum over a row of term(col, count), which must be zero in the lanes past `count`.
template <typename Term>
float sum_over_row(int64_t cols, Term term) {
  Vec sum{};
  for_each_vector(cols, [&](int64_t col, int64_t count) { sum += term(col, count); });
  return sum_lanes(sum);
}

/// total += the sum of term(row, col, count) over the rows, kept in fp32 for a stripe of columns at a time.
template <typename Term>
void accumulate_columns(int64_t rows, Matrix total, Term term) {
  constexpr int64_t kStripe = 256;
  for (int64_t first = 0; first < total.cols; first += kStripe) {
    const int64_t width = std::min(kStripe, total.cols - first);
    alignas(kVectorBytes) std::array<float, kStripe> sums{};
    for (int64_t row = 0; row < rows; ++row) {
      for_each_vector(width, [&](int64_t col, int64_t count) {
        write(sums.data() + col, read(sums.data() + col) + term(row, first + col, count));
      });
    }
    for_each_vector(width, [&](int64_t col, int64_t count) {
      store(total, 0, first + col, count, load(total, 0, first + col, count) + read(sums.data() + col));
    });
  }
}

[[gnu::flatten, gnu::noinline]] inline void convert(ConstMatrix x, Matrix y) {
  map_between(x, y, [](Vec value) { return value; });
}

[[gnu::flatten]] inline void add(ConstMatrix a, ConstMatrix b, Matrix sum) {
  map_elements(
      sum, [](Vec left, Vec right) { return left + right; }, a, b);
}

[[gnu::flatten]] inline void multiply(ConstMatrix a, ConstMatrix b, Matrix product) {
  map_elements(
      product, [](Vec left, Vec right) { return left * right; }, a, b);
}

[[gnu::flatten]] inline void scale(float factor, ConstMatrix x, Matrix y) {
  for_each_row_vector(y, [&](int64_t row, int64_t col, int64_t count) {
    store(y, row, col, count, load(x, row, col, count) * factor);
  });
}

[[gnu::flatten]] inline void scale_rows(ConstMatrix x, const float* factors, Matrix y) {
  for_each_row_vector(y, [&](int64_t row, int64_t col, int64_t count) {
    store(y, row, col, count, load(x, row, col, count) * factors[row]);
  });
}

[[gnu::flatten]] inline void dot_rows(ConstMatrix a, ConstMatrix b, float* dots) {
  for (int64_t row = 0; row < a.rows; ++row) {
    dots[row] = sum_over_row(
        a.cols, [&](int64_t col, int64_t count) { return load(a, row, col, count) * load(b, row, col, count); });
  }
}

[[gnu::flatten]] inline void accumulate_rows(ConstMatrix a, ConstMatrix b, Matrix total) {
  with_fixed_dtype(std::tie(a, b), [&] {
    accumulate_columns(a.rows, total, [&](int64_t row, int64_t col, int64_t count) {
      const Vec value = load(a, row, col, count);
      return b.present() ? value * load(b, row, col, count) : value;
    });
  });
}

[[gnu::flatten, gnu::noinline]] inline void activate(Activation activation, ConstMatrix x, Matrix y) {
  map_elements(
      y, [&](Vec value) { return evaluate(activation, value).value; }, x);
}

[[gnu::flatten]] inline void activate_backward(Activation activation, ConstMatrix dy, ConstMatrix x, Matrix dx) {
  map_elements(
      dx, [&](Vec gradient, Vec value) { return gradient * evaluate(activation, value).derivative; }, dy, x);
}

[[gnu::flatten]] inline void swiglu(ConstMatrix gate, ConstMatrix up, Matrix y) {
  map_elements(
      y, [](Vec gate_value, Vec up_value) { return silu(gate_value).value * up_value; }, gate, up);
}

[[gnu::flatten]] inline void swiglu_backward(ConstMatrix dy, ConstMatrix gate, ConstMatrix up, Matrix dgate,
                                             Matrix dup) {
  with_fixed_dtype(std::tie(dy, gate, up, dgate, dup), [&] {
    for_each_row_vector(dup, [&](int64_t row, int64_t col, int64_t count) {
      const Vec gradient = load(dy, row, col, count);
      const ValueAndDerivative gated = silu(load(gate, row, col, count));
      store(dgate, row, col, count, gradient * load(up, row, col, count) * gated.derivative);
      store(dup, row, col, count, gradient * gated.value);
    });
  });
}

/// gate * sigmoid(1.702 * gate), of the gate clamped above.
inline ValueAndDerivative clamped_gate(float limit, Vec gate) {
  constexpr float kSharpness = 1.702F;
  const Vec clamped = smaller(splat(limit), gate);
  const Vec sharpened = kSharpness * clamped;
  const ValueAndDerivative open = sigmoid(sharpened);
  return {clamped * open.value, gate <= limit ? multiply_add(sharpened, open.derivative, open.value) : Vec{}};
}

inline Vec clamp_both_sides(float limit, Vec x) { return smaller(splat(limit), larger(splat(-limit), x)); }

// The kernels below have no copies for fixed dtypes, which would lengthen every backend's build.

[[gnu::flatten]] inline void clamped_swiglu(float limit, ConstMatrix gate, ConstMatrix up, Matrix y) {
  for_each_row_vector(y, [&](int64_t row, int64_t col, int64_t count) {
    const Vec gated = clamped_gate(limit, load(gate, row, col, count)).value;
    store(y, row, col, count, (clamp_both_sides(limit, load(up, row, col, count)) + 1.0F) * gated);
  });
}

[[gnu::flatten]] inline void clamped_swiglu_backward(float limit, ConstMatrix dy, ConstMatrix gate, ConstMatrix up,
                                                     Matrix dgate, Matrix dup) {
  for_each_row_vector(dup, [&](int64_t row, int64_t col, int64_t count) {
    const Vec gradient = load(dy, row, col, count);
    const ValueAndDerivative gated = clamped_gate(limit, load(gate, row, col, count));
    const Vec up_value = load(up, row, col, count);
    const Vec clamped = clamp_both_sides(limit, up_value);
    store(dgate, row, col, count, gradient * (clamped + 1.0F) * gated.derivative);
    store(dup, row, col, count, clamped == up_value ? gradient * gated.value : Vec{});
  });
}

[[gnu::flatten]] inline void soft_cap(float cap, ConstMatrix x, Matrix y) {
  for_each_row_vector(y, [&](int64_t row, int64_t col, int64_t count) {
    store(y, row, col, count, cap * hyperbolic_tangent(load(x, row, col, count) / cap));
  });
}

[[gnu::flatten]] inline void soft_cap_backward(float cap, ConstMatrix dy, ConstMatrix y, Matrix dx) {
  for_each_row_vector(dx, [&](int64_t row, int64_t col, int64_t count) {
    const Vec tangent = load(y, row, col, count) / cap;
    store(dx, row, col, count, load(dy, row, col, count) * ((1.0F - tangent) * (1.0F + tangent)));
  });
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
