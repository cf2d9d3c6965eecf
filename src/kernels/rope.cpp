#include "kernels/rope.h"

#include "kernels/backend.h"
#include "kernels/checks.h"

namespace shardlab::kernels {

void rotate(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions, bool inverse, Matrix y) {
  expect_alike("rotate: an argument", x, y);
  expect_floating("rotate: the table", table);
  expect_count("positions", positions.size(), x.rows);
  ensure(table.cols > 0 && table.cols % 2 == 0 && x.cols % table.cols == 0,
         "rotate: head_dim is {} and must be even and divide the {} columns", table.cols, x.cols);
  for (const std::int32_t position : positions) {
    ensure(position >= 0 && position < table.rows, "rotate: position {} is outside the table of {}", position,
           table.rows);
  }
  backend().rotate(x, table, positions, inverse, y);
}

}  // namespace shardlab::kernels
