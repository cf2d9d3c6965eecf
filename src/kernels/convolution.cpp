#include "kernels/convolution.h"

#include <algorithm>

#include "kernels/checks.h"
#include "kernels/elementwise.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {
namespace {

/// Channels taken at a time, which bounds the fp32 copies.
constexpr int64_t kConvolutionStripe = 128;

struct ConvolutionWorkspace {
  Scratch x, pre_activation, product, dx;  // [tokens, stripe]
  Scratch weight, taps, tap_gradients;     // [stripe, taps] and its transpose
};

ConvolutionWorkspace& convolution_workspace() {
  thread_local ConvolutionWorkspace buffers;
  return buffers;
}

/// Some of the channels, in fp32.
struct ConvolutionStripe {
  int64_t first = 0;
  Matrix x;
  Matrix taps;  ///< [taps, channels]
  Matrix pre_activation;

  template <typename Byte>
  [[nodiscard]] BasicMatrix<Byte> part_of(BasicMatrix<Byte> all) const {
    return all.col_range(first, x.cols);
  }

  /// Calls body(tap, lag, count): the tap takes `count` tokens from the first on to as many from `lag` on.
  template <typename Body>
  void for_each_tap(Body body) const {
    for (int64_t lag = 0; lag < std::min(taps.rows, x.rows); ++lag) body(taps.rows - 1 - lag, lag, x.rows - lag);
  }

  void add_weighted(int64_t tap, ConstMatrix rows, Matrix sum) const {
    const Matrix product = convolution_workspace().product.matrix(rows.rows, rows.cols);
    multiply_row(rows, taps.row_range(tap, 1), product);
    add(sum, product, sum);
  }

  /// Replaces the pre-activation with its gradient.
  [[nodiscard]] Matrix through_silu(ConstMatrix dy) const {
    activate_backward(Activation::silu, part_of(dy), pre_activation, pre_activation);
    return pre_activation;
  }
};

void transpose_taps(ConstMatrix from, Matrix to) {
  for (int64_t row = 0; row < from.rows; ++row) {
    for (int64_t col = 0; col < from.cols; ++col) floats_of(to, col)[row] = floats_of(from, row)[col];
  }
}

template <typename Body>
void for_each_convolved_stripe(ConstMatrix x, ConstMatrix weight, Body body) {
  expect_shape("convolution: the weight", weight, x.cols, weight.cols);
  ensure(weight.cols > 0, "convolution: the weight has no taps");
  if (x.rows == 0) return;
  ConvolutionWorkspace& work = convolution_workspace();
  for (int64_t first = 0; first < x.cols; first += kConvolutionStripe) {
    const int64_t width = std::min(kConvolutionStripe, x.cols - first);
    const ConvolutionStripe stripe = {first, work.x.widened(x.col_range(first, width)),
                                      work.taps.matrix(weight.cols, width), work.pre_activation.matrix(x.rows, width)};
    transpose_taps(work.weight.widened(weight.row_range(first, width)), stripe.taps);
    fill_zero(stripe.pre_activation);
    stripe.for_each_tap([&](int64_t tap, int64_t lag, int64_t count) {
      stripe.add_weighted(tap, stripe.x.row_range(0, count), stripe.pre_activation.row_range(lag, count));
    });
    body(stripe);
  }
}

}  // namespace

void convolve(ConstMatrix x, ConstMatrix weight, Matrix y) {
  expect_alike("convolve: an argument", x, y);
  for_each_convolved_stripe(x, weight, [&](const ConvolutionStripe& stripe) {
    activate(Activation::silu, stripe.pre_activation, stripe.part_of(y));
  });
}

void convolve_backward(ConstMatrix dy, ConstMatrix x, ConstMatrix weight, Matrix dx) {
  expect_alike("convolve_backward: an argument", x, dy, dx);
  for_each_convolved_stripe(x, weight, [&](const ConvolutionStripe& stripe) {
    const Matrix gradient = stripe.through_silu(dy);
    const Matrix sum = convolution_workspace().dx.matrix(gradient.rows, gradient.cols);
    fill_zero(sum);
    stripe.for_each_tap([&](int64_t tap, int64_t lag, int64_t count) {
      stripe.add_weighted(tap, gradient.row_range(lag, count), sum.row_range(0, count));
    });
    convert(sum, stripe.part_of(dx));
  });
}

void accumulate_convolution_gradient(ConstMatrix dy, ConstMatrix x, ConstMatrix weight, Matrix dweight) {
  expect_alike("accumulate_convolution_gradient: dy or x", x, dy);
  expect_alike("accumulate_convolution_gradient: the weight or its gradient", weight, dweight);
  for_each_convolved_stripe(x, weight, [&](const ConvolutionStripe& stripe) {
    const Matrix gradient = stripe.through_silu(dy);
    const Matrix total = dweight.row_range(stripe.first, gradient.cols);
    const Matrix by_channel = convolution_workspace().weight.widened(total);
    const Matrix by_tap = convolution_workspace().tap_gradients.matrix(total.cols, total.rows);
    transpose_taps(by_channel, by_tap);
    stripe.for_each_tap([&](int64_t tap, int64_t lag, int64_t count) {
      accumulate_rows(gradient.row_range(lag, count), stripe.x.row_range(0, count), by_tap.row_range(tap, 1));
    });
    transpose_taps(by_tap, by_channel);
    convert(by_channel, total);
  });
}

}  // namespace shardlab::kernels
