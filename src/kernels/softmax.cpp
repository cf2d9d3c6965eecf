#include <algorithm>
#include <cmath>

#include "kernels/attention.h"
#include "kernels/backend.h"
#include "kernels/checks.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {
namespace {

ExpSum joined_by_sink(ExpSum keys, float sink) {
  if (keys.sum == 0) return {sink, 1};
  const double shift = std::max(keys.shift, sink);
  return {static_cast<float>(shift), keys.sum * std::exp(keys.shift - shift) + std::exp(sink - shift)};
}

}  // namespace

void masked_softmax(ConstMatrix x, std::span<const KeyRange> visible, Matrix y, ConstMatrix sinks) {
  expect_alike("masked_softmax: an argument", x, y);
  if (x.rows == 0) return;
  const int64_t queries = std::ssize(visible);
  ensure(queries > 0 && x.rows % queries == 0, "masked_softmax: {} rows are not whole heads of {} queries", x.rows,
         queries);
  if (sinks.present()) {
    expect_shape("masked_softmax: the row of sinks", sinks, 1, x.rows / queries);
    thread_local Scratch scratch;
    sinks = scratch.widened(sinks);
  }
  constexpr int64_t kNoTarget = -1;
  for (int64_t row = 0; row < x.rows; ++row) {
    const KeyRange range = visible[row % queries];
    const int64_t begin = std::clamp<int64_t>(range.begin, 0, x.cols);
    const int64_t end = std::clamp<int64_t>(range.end, begin, x.cols);
    const ConstMatrix scores = x.block(row, begin, 1, end - begin);
    ExpSum total = backend().sum_exp(scores);
    if (sinks.present()) total = joined_by_sink(total, floats_of(sinks)[row / queries]);
    backend().scaled_exp(scores, total.shift, static_cast<float>(1 / total.sum), kNoTarget,
                         y.block(row, begin, 1, end - begin));
    fill_zero(y.block(row, 0, 1, begin));
    fill_zero(y.block(row, end, 1, x.cols - end));
  }
}

void softmax_backward(ConstMatrix dy, ConstMatrix y, Matrix dx) {
  expect_alike("softmax_backward: an argument", dy, y, dx);
  backend().softmax_backward(dy, y, dx);
}

}  // namespace shardlab::kernels
