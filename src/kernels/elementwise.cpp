#include "kernels/elementwise.h"

#include <cstring>

#include "kernels/backend.h"
#include "kernels/checks.h"

namespace shardlab::kernels {
namespace {

std::size_t row_bytes(ConstMatrix x) { return static_cast<std::size_t>(x.cols * element_bytes(x.dtype)); }

ConstMatrix repeated(ConstMatrix row, int64_t rows) {
  ensure(row.rows == 1, "a row to repeat is [{}, {}] and must have one row", row.rows, row.cols);
  return {row.data, row.dtype, rows, row.cols, 0};
}

}  // namespace

void fill_zero(Matrix x) {
  if (x.elements() == 0) return;
  if (x.stride == x.cols) x = x.with_cols(x.elements());
  for (int64_t row = 0; row < x.rows; ++row) std::memset(x.at(row), 0, row_bytes(x));
}

void convert(ConstMatrix x, Matrix y) {
  if (x.dtype != y.dtype) {
    expect_alike("convert: an argument", x, y);
    backend().convert(x, y);
    return;
  }
  ensure(x.rows == y.rows && x.cols == y.cols, "convert: x is [{}, {}] and y is [{}, {}]; they must agree", x.rows,
         x.cols, y.rows, y.cols);
  if (x.elements() == 0) return;
  if (x.stride == x.cols && y.stride == y.cols) {
    x = x.with_cols(x.elements());
    y = y.with_cols(y.elements());
  }
  for (int64_t row = 0; row < x.rows; ++row) std::memmove(y.at(row), x.at(row), row_bytes(x));
}

void add(ConstMatrix a, ConstMatrix b, Matrix sum) {
  expect_alike("add: an argument", a, b, sum);
  backend().add(a, b, sum);
}

void multiply(ConstMatrix a, ConstMatrix b, Matrix product) {
  expect_alike("multiply: an argument", a, b, product);
  backend().multiply(a, b, product);
}

void add_row(ConstMatrix x, ConstMatrix row, Matrix y) { add(x, repeated(row, x.rows), y); }

void multiply_row(ConstMatrix x, ConstMatrix row, Matrix y) { multiply(x, repeated(row, x.rows), y); }

void accumulate_rows(ConstMatrix a, ConstMatrix b, Matrix total) {
  expect_alike("accumulate_rows: an argument", a, b.present() ? b : a);
  expect_shape("accumulate_rows: the total", total, 1, a.cols);
  backend().accumulate_rows(a, b, total);
}

void activate(Activation activation, ConstMatrix x, Matrix y) {
  expect_alike("activate: an argument", x, y);
  backend().activate(activation, x, y);
}

void activate_backward(Activation activation, ConstMatrix dy, ConstMatrix x, Matrix dx) {
  expect_alike("activate_backward: an argument", dy, x, dx);
  backend().activate_backward(activation, dy, x, dx);
}

void swiglu(ConstMatrix gate, ConstMatrix up, Matrix y) {
  expect_alike("swiglu: an argument", gate, up, y);
  backend().swiglu(gate, up, y);
}

void swiglu_backward(ConstMatrix dy, ConstMatrix gate, ConstMatrix up, Matrix dgate, Matrix dup) {
  expect_alike("swiglu_backward: an argument", dy, gate, up, dgate, dup);
  backend().swiglu_backward(dy, gate, up, dgate, dup);
}

}  // namespace shardlab::kernels
