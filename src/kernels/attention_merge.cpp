#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/attention.h"
#include "kernels/elementwise.h"

namespace shardlab::kernels {

void merge_attention(AttentionPart first, AttentionPart second, Matrix out, Matrix lse) {
  const int64_t head_dim = out.cols / lse.cols;
  std::vector<float> values(2 * out.cols);
  const Matrix both = matrix_of(values.data(), 2, out.cols);
  for (int64_t row = 0; row < out.rows; ++row) {
    convert(first.out.row_range(row, 1), both.row_range(0, 1));
    convert(second.out.row_range(row, 1), both.row_range(1, 1));
    for (int64_t head = 0; head < lse.cols; ++head) {
      const float a = floats_of(first.lse, row)[head];
      const float b = floats_of(second.lse, row)[head];
      const float sum = std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
      const float first_share = std::exp(a - sum);
      const float second_share = std::exp(b - sum);
      floats_of(lse, row)[head] = sum;
      for (int64_t col = head * head_dim; col < (head + 1) * head_dim; ++col) {
        values[col] = first_share * values[col] + second_share * values[out.cols + col];
      }
    }
    convert(both.row_range(0, 1), out.row_range(row, 1));
  }
}

}  // namespace shardlab::kernels
