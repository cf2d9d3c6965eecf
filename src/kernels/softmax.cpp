#include <algorithm>

#include "kernels/attention.h"
#include "kernels/backend.h"
#include "kernels/checks.h"

namespace shardlab::kernels {

void masked_softmax(ConstMatrix x, std::span<const KeyRange> visible, Matrix y) {
  expect_alike("masked_softmax: an argument", x, y);
  if (x.rows == 0) return;
  const int64_t queries = std::ssize(visible);
  ensure(queries > 0 && x.rows % queries == 0, "masked_softmax: {} rows are not whole heads of {} queries", x.rows,
         queries);
  constexpr int64_t kNoTarget = -1;
  for (int64_t row = 0; row < x.rows; ++row) {
    const KeyRange range = visible[row % queries];
    const int64_t begin = std::clamp<int64_t>(range.begin, 0, x.cols);
    const int64_t end = std::clamp<int64_t>(range.end, begin, x.cols);
    const ConstMatrix scores = x.block(row, begin, 1, end - begin);
    const ExpSum total = backend().sum_exp(scores);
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
