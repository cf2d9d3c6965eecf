#include "kernels/elementwise.h"

#include <cstring>

#include "kernels/backend.h"
#include "kernels/checks.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {
namespace {

std::size_t row_bytes(ConstMatrix x) { return static_cast<std::size_t>(x.cols * element_bytes(x.dtype)); }

ConstMatrix repeated(ConstMatrix row, int64_t rows) {
  ensure(row.rows == 1, "a row to repeat is [{}, {}] and must have one row", row.rows, row.cols);
  return {row.data, row.dtype, rows, row.cols, 0};
}

void expect_positive_bound(std::string_view what, float bound) {
  ensure(bound > 0, "{} is {} and must be positive", what, bound);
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

void scale(float factor, ConstMatrix x, Matrix y) {
  expect_alike("scale: an argument", x, y);
  backend().scale(factor, x, y);
}

void add_row(ConstMatrix x, ConstMatrix row, Matrix y) { add(x, repeated(row, x.rows), y); }

void multiply_row(ConstMatrix x, ConstMatrix row, Matrix y) { multiply(x, repeated(row, x.rows), y); }

void multiply_column(ConstMatrix x, ConstMatrix column, Matrix y) {
  expect_alike("multiply_column: an argument", x, y);
  expect_shape("multiply_column: the column", column, x.rows, 1);
  thread_local Scratch factors;
  backend().scale_rows(x, floats_of(factors.widened(column)), y);
}

void dot_rows(ConstMatrix a, ConstMatrix b, Matrix column) {
  expect_alike("dot_rows: an argument", a, b);
  expect_shape("dot_rows: the column", column, a.rows, 1);
  thread_local Scratch scratch;
  const Matrix dots = scratch.matrix(a.rows, 1);
  backend().dot_rows(a, b, floats_of(dots));
  convert(dots, column);
}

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

void clamped_swiglu(float limit, ConstMatrix gate, ConstMatrix up, Matrix y) {
  expect_positive_bound("clamped_swiglu: the limit", limit);
  expect_alike("clamped_swiglu: an argument", gate, up, y);
  backend().clamped_swiglu(limit, gate, up, y);
}

void clamped_swiglu_backward(float limit, ConstMatrix dy, ConstMatrix gate, ConstMatrix up, Matrix dgate, Matrix dup) {
  expect_positive_bound("clamped_swiglu_backward: the limit", limit);
  expect_alike("clamped_swiglu_backward: an argument", dy, gate, up, dgate, dup);
  backend().clamped_swiglu_backward(limit, dy, gate, up, dgate, dup);
}

void soft_cap(float cap, ConstMatrix x, Matrix y) {
  expect_positive_bound("soft_cap: the cap", cap);
  expect_alike("soft_cap: an argument", x, y);
  backend().soft_cap(cap, x, y);
}

void soft_cap_backward(float cap, ConstMatrix dy, ConstMatrix y, Matrix dx) {
  expect_positive_bound("soft_cap_backward: the cap", cap);
  expect_alike("soft_cap_backward: an argument", dy, y, dx);
  backend().soft_cap_backward(cap, dy, y, dx);
}

}  // namespace shardlab::kernels
