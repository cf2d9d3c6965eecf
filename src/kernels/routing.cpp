#include "kernels/routing.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include <limits>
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

float sigmoid_of(float logit) { return 1 / (1 + std::exp(-logit)); }

/// Turns a token's logits into scores. With `chosen`, the others get none and these sum to one.
void score_in_place(Row& logits, bool sigmoid, std::span<const std::int32_t> chosen = {}) {
  const auto counts = [&](int expert) { return chosen.empty() || std::ranges::count(chosen, expert) > 0; };
  float largest = -std::numeric_limits<float>::infinity();
  for (int expert = 0; expert < std::ssize(logits); ++expert) {
    if (counts(expert)) largest = std::max(largest, logits[expert]);
  }
  float sum = sigmoid ? 1e-20F : 0;
  for (int expert = 0; expert < std::ssize(logits); ++expert) {
    float& value = logits[expert];
    value = !counts(expert) ? 0 : sigmoid ? sigmoid_of(value) : std::exp(value - largest);
    sum += value;
  }
  if (sigmoid && chosen.empty()) return;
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

void hide_other_groups(const RouteRules& rules, Row& scores) {
  const int64_t size = std::ssize(scores) / rules.groups;
  Row of_groups(rules.groups);
  std::vector<std::int32_t> best(rules.group_rank_by);
  for (int64_t group = 0; group < rules.groups; ++group) {
    const Row members(scores.begin() + group * size, scores.begin() + (group + 1) * size);
    select_top_k(members, best);
    for (const std::int32_t member : best) of_groups[group] += members[member];
  }
  best.resize(rules.top_groups);
  select_top_k(of_groups, best);
  for (int64_t group = 0; group < rules.groups; ++group) {
    if (std::ranges::count(best, group) == 0)
      std::fill_n(scores.begin() + group * size, size, -std::numeric_limits<float>::infinity());
  }
}

void choose(const Row& logits, const RouteRules& rules, std::span<std::int32_t> chosen) {
  if (rules.groups == 1 && !rules.selection_bias.present()) return select_top_k(logits, chosen);
  Row scores = logits;
  score_in_place(scores, rules.sigmoid);
  for (std::size_t expert = 0; rules.selection_bias.present() && expert < scores.size(); ++expert) {
    scores[expert] += floats_of(rules.selection_bias)[expert];
  }
  if (rules.groups > 1) hide_other_groups(rules, scores);
  select_top_k(scores, chosen);
}

/// Marks the choices past each expert's capacity with slot -1, and counts the rest.
void drop_past_capacity(const RouteRules& rules, const Routes& routes) {
  std::vector<std::int32_t> order(routes.slots.size());
  std::iota(order.begin(), order.end(), 0);
  const float* shares = floats_of(routes.shares);
  const auto rank_of = [&](std::int32_t choice) { return std::isnan(shares[choice]) ? 0 : shares[choice]; };
  if (rules.capacity > 0 && rules.keeps_best) std::ranges::stable_sort(order, std::greater(), rank_of);
  std::ranges::fill(routes.counts, 0);
  for (const std::int32_t choice : order) {
    std::int32_t& count = routes.counts[routes.experts[choice]];
    const bool has_room = rules.capacity == 0 || count < rules.capacity;
    routes.slots[choice] = has_room ? 0 : -1;
    count += has_room ? 1 : 0;
  }
  if (rules.pads) std::ranges::fill(routes.counts, rules.capacity);
}

}  // namespace

void route(ConstMatrix logits, const RouteRules& rules, const Routes& routes) {
  const int64_t k = routes.shares.cols;
  Row values;
  for (int64_t token = 0; token < logits.rows; ++token) {
    const std::span<std::int32_t> chosen = routes.experts.subspan(token * k, k);
    load(logits, token, values);
    choose(values, rules, chosen);
    score_in_place(values, rules.sigmoid, chosen.first(rules.normalize ? k : 0));
    for (int64_t j = 0; j < k; ++j) floats_of(routes.shares, token)[j] = rules.scale * values[chosen[j]];
  }
  drop_past_capacity(rules, routes);
  std::vector<std::int32_t> next(routes.counts.size());
  std::exclusive_scan(routes.counts.begin(), routes.counts.end(), next.begin(), 0);
  for (std::size_t choice = 0; choice < routes.slots.size(); ++choice) {
    if (routes.slots[choice] == 0) routes.slots[choice] = next[routes.experts[choice]]++;
  }
}

/// A score's slope by its logit is itself under a softmax, and itself times 1 - the sigmoid under a sigmoid.
void route_backward(ConstMatrix dshares, ConstMatrix logits, std::span<const std::int32_t> experts,
                    const RouteRules& rules, Matrix dlogits) {
  const int64_t k = dshares.cols;
  Row values;
  Row shares;
  Row result(logits.cols);
  for (int64_t token = 0; token < logits.rows; ++token) {
    const std::span<const std::int32_t> chosen = experts.subspan(token * k, k);
    const float* dweights = floats_of(dshares, token);
    load(logits, token, values);
    shares = values;
    score_in_place(shares, rules.sigmoid, chosen.first(rules.normalize ? k : 0));
    float mean_dweight = 0;
    for (int64_t j = 0; j < k && (rules.normalize || !rules.sigmoid); ++j)
      mean_dweight += shares[chosen[j]] * dweights[j];
    std::ranges::transform(shares, result.begin(), [&](float share) { return -share * mean_dweight; });
    for (int64_t j = 0; j < k; ++j) result[chosen[j]] += shares[chosen[j]] * dweights[j];
    for (int64_t expert = 0; expert < logits.cols; ++expert)
      result[expert] *= rules.scale * (rules.sigmoid ? sigmoid_of(-values[expert]) : 1);
    store(result, dlogits, token);
  }
}

float weighted_score(ConstMatrix logits, std::span<const float> weights, bool sigmoid, Matrix dlogits) {
  Row values;
  load(logits, 0, values);
  Row scores = values;
  score_in_place(scores, sigmoid);
  const float sum = std::accumulate(scores.begin(), scores.end(), 1e-20F);
  const float mean = std::inner_product(scores.begin(), scores.end(), weights.begin(), 0.0F) / sum;
  if (!dlogits.present()) return mean;
  for (std::size_t expert = 0; expert < scores.size(); ++expert) {
    scores[expert] *= (weights[expert] - mean) / sum * (sigmoid ? sigmoid_of(-values[expert]) : 1);
  }
  store(scores, dlogits, 0);
  return mean;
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
