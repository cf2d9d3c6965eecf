#include "kernels/rope.h"

#include "kernels/backend.h"
#include "kernels/checks.h"

namespace shardlab::kernels {

void rotate(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions, const RopeLayout& layout,
            bool inverse, Matrix y) {
  expect_alike("rotate: an argument", x, y);
  expect_floating("rotate: the table", table);
  expect_count("positions", positions.size(), x.rows);
  ensure(layout.head_dim > 0 && x.cols % layout.head_dim == 0, "rotate: head_dim is {} and must divide the {} columns",
         layout.head_dim, x.cols);
  ensure(table.cols > 0 && table.cols % 2 == 0 && layout.first >= 0 && layout.first + table.cols <= layout.head_dim,
         "rotate: the {} channels from {} on must be whole pairs within a head of {}", table.cols, layout.first,
         layout.head_dim);
  for (const std::int32_t position : positions) {
    ensure(position >= 0 && position < table.rows, "rotate: position {} is outside the table of {}", position,
           table.rows);
  }
  if (table.cols < layout.head_dim && x.data != y.data) convert(x, y);
  backend().rotate(x, table, positions, layout, inverse, y);
}

}  // namespace shardlab::kernels
