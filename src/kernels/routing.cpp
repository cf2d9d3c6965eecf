#include "kernels/routing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "kernels/elementwise.h"

namespace shardlab::kernels {
namespace {

using Row = std::vector<float>;

void load(ConstMatrix x, int64_t row, Row& values) {
  values.resize(x.cols);
  convert(x.row_range(row, 1), matrix_of(values.data(), 1, x.cols));
}

void store(const Row& values, Matrix y, int64_t row) {
  convert(matrix_of(values.data(), 1, y.cols), y.row_range(row, 1));
}

bool holds(ConstMatrix sorted, std::int32_t slot) { return slot >= 0 && slot < sorted.rows; }

/// Turns a token's logits into probabilities. `chosen` starts with the largest.
void softmax_in_place(Row& logits, std::span<const std::int32_t> chosen, bool normalize) {
  const float largest = logits[chosen[0]];
  float sum = 0;
  for (int expert = 0; expert < std::ssize(logits); ++expert) {
    const bool counts = !normalize || std::ranges::count(chosen, expert) > 0;
    logits[expert] = counts ? std::exp(logits[expert] - largest) : 0;
    sum += logits[expert];
  }
  for (float& value : logits) value /= sum;
}

/// Any k distinct experts will do where logits are NaN, as the step is then skipped.
void select_top_k(const Row& logits, std::span<std::int32_t> chosen) {
  for (auto next = chosen.begin(); next != chosen.end(); ++next) {
    int best = -1;
    for (int expert = 0; expert < std::ssize(logits); ++expert) {
      if ((best < 0 || logits[expert] > logits[best]) && std::find(chosen.begin(), next, expert) == next) best = expert;
    }
    *next = best;
  }
}

}  // namespace

void route(ConstMatrix logits, bool normalize, const Routes& routes) {
  const int64_t k = routes.shares.cols;
  std::ranges::fill(routes.counts, 0);
  Row values;
  for (int64_t token = 0; token < logits.rows; ++token) {
    const std::span<std::int32_t> chosen = routes.experts.subspan(token * k, k);
    load(logits, token, values);
    select_top_k(values, chosen);
    softmax_in_place(values, chosen, normalize);
    for (int64_t j = 0; j < k; ++j) {
      floats_of(routes.shares, token)[j] = values[chosen[j]];
      ++routes.counts[chosen[j]];
    }
  }
  std::vector<std::int32_t> next(routes.counts.size());
  std::exclusive_scan(routes.counts.begin(), routes.counts.end(), next.begin(), 0);
  std::ranges::transform(routes.experts, routes.slots.begin(), [&](std::int32_t expert) { return next[expert]++; });
}

void route_backward(ConstMatrix dshares, ConstMatrix logits, std::span<const std::int32_t> experts, bool normalize,
                    Matrix dlogits) {
  const int64_t k = dshares.cols;
  Row shares;
  Row result(logits.cols);
  for (int64_t token = 0; token < logits.rows; ++token) {
    const std::span<const std::int32_t> chosen = experts.subspan(token * k, k);
    const float* dweights = floats_of(dshares, token);
    load(logits, token, shares);
    softmax_in_place(shares, chosen, normalize);
    float mean_dweight = 0;
    for (int64_t j = 0; j < k; ++j) mean_dweight += shares[chosen[j]] * dweights[j];
    std::ranges::transform(shares, result.begin(), [&](float share) { return -share * mean_dweight; });
    for (int64_t j = 0; j < k; ++j) result[chosen[j]] += shares[chosen[j]] * dweights[j];
    store(result, dlogits, token);
  }
}

void dispatch(ConstMatrix x, std::span<const std::int32_t> slots, Matrix sorted) {
  const int64_t k = std::ssize(slots) / x.rows;
  for (int64_t i = 0; i < std::ssize(slots); ++i) {
    if (holds(sorted, slots[i])) convert(x.row_range(i / k, 1), sorted.row_range(slots[i], 1));
  }
}

void combine(ConstMatrix sorted, ConstMatrix shares, std::span<const std::int32_t> slots, Matrix y) {
  const int64_t k = std::ssize(slots) / y.rows;
  Row part;
  Row sum;
  for (int64_t token = 0; token < y.rows; ++token) {
    sum.assign(y.cols, 0);
    for (int64_t j = 0; j < k; ++j) {
      if (!holds(sorted, slots[token * k + j])) continue;
      const float share = shares.present() ? floats_of(shares, token)[j] : 1;
      load(sorted, slots[token * k + j], part);
      for (int64_t col = 0; col < y.cols; ++col) sum[col] += share * part[col];
    }
    store(sum, y, token);
  }
}

void combine_backward(ConstMatrix dy, ConstMatrix sorted, ConstMatrix shares, std::span<const std::int32_t> slots,
                      Matrix dsorted, Matrix dshares) {
  Row dy_row;
  Row part;
  for (int64_t token = 0; token < dy.rows; ++token) {
    load(dy, token, dy_row);
    for (int64_t j = 0; j < shares.cols; ++j) {
      const std::int32_t slot = slots[token * shares.cols + j];
      const float share = floats_of(shares, token)[j];
      floats_of(dshares, token)[j] = 0;
      if (!holds(sorted, slot)) continue;
      load(sorted, slot, part);
      floats_of(dshares, token)[j] = std::inner_product(dy_row.begin(), dy_row.end(), part.begin(), 0.0F);
      std::ranges::transform(dy_row, part.begin(), [&](float value) { return share * value; });
      store(part, dsorted, slot);
    }
  }
}

}  // namespace shardlab::kernels
