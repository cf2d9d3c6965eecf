#include "kernels/embedding.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/checks.h"
#include "kernels/elementwise.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {

void gather_rows(ConstMatrix table, std::span<const std::int32_t> ids, int64_t first_id, Matrix y) {
  expect_count("ids", ids.size(), y.rows);
  expect_shape("gather_rows: y", y, y.rows, table.cols);
  for (int64_t row = 0; row < y.rows; ++row) {
    const int64_t entry = ids[row] - first_id;
    if (entry >= 0 && entry < table.rows) {
      convert(table.row_range(entry, 1), y.row_range(row, 1));
    } else {
      fill_zero(y.row_range(row, 1));
    }
  }
}

void scatter_add_rows(ConstMatrix dy, std::span<const std::int32_t> ids, int64_t first_id, Matrix table) {
  expect_count("ids", ids.size(), dy.rows);
  expect_shape("scatter_add_rows: dy", dy, dy.rows, table.cols);
  thread_local std::vector<std::pair<int64_t, int64_t>> entry_and_row;
  entry_and_row.clear();
  entry_and_row.reserve(ids.size());
  for (int64_t row = 0; row < dy.rows; ++row) {
    const int64_t entry = ids[row] - first_id;
    if (entry >= 0 && entry < table.rows) entry_and_row.emplace_back(entry, row);
  }
  std::ranges::sort(entry_and_row);

  thread_local Scratch scratch;
  const Matrix sum = scratch.matrix(1, table.cols);
  for (auto next = entry_and_row.begin(); next != entry_and_row.end();) {
    const int64_t entry = next->first;
    fill_zero(sum);
    for (; next != entry_and_row.end() && next->first == entry; ++next) add(sum, dy.row_range(next->second, 1), sum);
    add(table.row_range(entry, 1), sum, table.row_range(entry, 1));
  }
}

}  // namespace shardlab::kernels
