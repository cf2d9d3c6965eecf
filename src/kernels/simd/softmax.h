#pragma once

#include "kernels/backend.h"
#include "kernels/simd/elementwise.h"

namespace shardlab::kernels::SHARDLAB_ISA {

/// What to subtract before exponentiating. With nothing finite so far, subtracting the maximum would give NaN.
inline Vec shift_for(Vec maximum) { return maximum == -kInfinity ? Vec{} : maximum; }

inline ExpSum shifted_exp_sum(ConstMatrix row) {
  Vec maximum = splat(-kInfinity);
  for_each_vector(row.cols, [&](int64_t col, int64_t count) {
    maximum = larger(keep_first(count, load(row, 0, col, count), -kInfinity), maximum);
  });
  const Vec shift = shift_for(splat(fold_lanes(maximum, larger)));
  DoubleSum sum;
  for_each_vector(row.cols, [&](int64_t col, int64_t count) {
    sum.add(keep_first(count, exponential(load(row, 0, col, count) - shift)));
  });
  return {shift[0], sum.total()};
}

[[gnu::flatten]] inline ExpSum sum_exp(ConstMatrix row) {
  ExpSum result;
  with_fixed_dtype(std::tie(row), [&] { result = shifted_exp_sum(row); });
  return result;
}

[[gnu::flatten]] inline void scaled_exp(ConstMatrix row, float shift, float scale, int64_t target, Matrix y) {
  with_fixed_dtype(std::tie(row, y), [&] {
    for_each_vector(row.cols, [&](int64_t col, int64_t count) {
      Vec value = exponential(load(row, 0, col, count) - shift);
      if (target >= col && target < col + count) {
        value = lane_numbers() == static_cast<std::int32_t>(target - col) ? value - 1.0F : value;
      }
      store(y, 0, col, count, value * scale);
    });
  });
}

[[gnu::flatten]] inline void softmax_backward(ConstMatrix dy, ConstMatrix y, Matrix dx) {
  for (int64_t row = 0; row < y.rows; ++row) {
    const ConstMatrix gradients = dy.row_range(row, 1);
    const ConstMatrix probabilities = y.row_range(row, 1);
    float expected = 0;
    dot_rows(gradients, probabilities, &expected);
    const auto through_softmax = [&](Vec gradient, Vec probability) { return probability * (gradient - expected); };
    map_elements(dx.row_range(row, 1), through_softmax, gradients, probabilities);
  }
}

/// Calls body(index, if_visible) for each key. `index` locates its scores for the vector of queries from `query` on,
/// and if_visible(value, otherwise) picks by whether each of them sees the key.
template <typename Body>
void for_each_key(ScoreBlock block, int64_t query, Body body) {
  const auto begin = read<Ints>(block.begin + query);
  const auto end = read<Ints>(block.end + query);
  Ints position = Ints{} + static_cast<std::int32_t>(block.first_key);
  for (int64_t key = 0; key < block.keys; ++key, position += 1) {
    const auto if_visible = [&](Vec value, Vec otherwise) {
      return position >= begin ? (position < end ? value : otherwise) : otherwise;
    };
    body(key * kQueryBlock + query, if_visible);
  }
}

/// Milakov and Gimelshein, "Online normalizer calculation for softmax" (2018).
[[gnu::flatten]] inline void online_softmax(const ScoreBlock& block, float* maximum, float* sum, float* rescale) {
  float* scores = block.scores;
  for (int64_t query = 0; query < kQueryBlock; query += kLanes) {
    const Vec old_maximum = read(maximum + query);
    Vec new_maximum = old_maximum;
    for_each_key(block, query, [&](int64_t index, auto if_visible) {
      new_maximum = larger(if_visible(read(scores + index), splat(-kInfinity)), new_maximum);
    });
    const Vec shift = shift_for(new_maximum);
    Vec added{};
    for_each_key(block, query, [&](int64_t index, auto if_visible) {
      const Vec weight = if_visible(exponential(read(scores + index) - shift), Vec{});
      write(scores + index, weight);
      added += weight;
    });
    const Vec factor = exponential(old_maximum - shift);
    write(maximum + query, new_maximum);
    write(sum + query, read(sum + query) * factor + added);
    write(rescale + query, factor);
  }
}

[[gnu::flatten]] inline void score_gradients(const ScoreBlock& block, const float* lse, const float* delta, float scale,
                                             float* gradient) {
  float* scores = block.scores;
  for (int64_t query = 0; query < kQueryBlock; query += kLanes) {
    const Vec shift = shift_for(read(lse + query));
    const Vec expected = read(delta + query);
    for_each_key(block, query, [&](int64_t index, auto if_visible) {
      const Vec probability = if_visible(exponential(read(scores + index) - shift), Vec{});
      write(scores + index, probability);
      write(gradient + index, probability * (read(gradient + index) - expected) * scale);
    });
  }
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
