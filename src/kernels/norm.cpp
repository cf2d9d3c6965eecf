#include "kernels/norm.h"

#include "kernels/backend.h"
#include "kernels/checks.h"

namespace shardlab::kernels {

void normalize(NormKind kind, float eps, ConstMatrix x, ConstMatrix gain, ConstMatrix bias, Matrix y, Matrix stats) {
  expect_alike("normalize: an argument", x, y);
  expect_fp32("normalize: stats", stats, x.rows, 2);
  if (gain.present()) expect_shape("normalize: the gain", gain, 1, x.cols);
  if (bias.present()) expect_shape("normalize: the bias", bias, 1, x.cols);
  backend().normalize(kind, eps, x, gain, bias, y, stats);
}

void normalize_backward(NormKind kind, ConstMatrix dy, ConstMatrix x, ConstMatrix stats, ConstMatrix gain, Matrix dx) {
  expect_alike("normalize_backward: an argument", x, dy, dx);
  expect_fp32("normalize_backward: stats", stats, x.rows, 2);
  if (gain.present()) expect_shape("normalize_backward: the gain", gain, 1, x.cols);
  backend().normalize_backward(kind, dy, x, stats, gain, dx);
}

void accumulate_norm_gradients(ConstMatrix dy, ConstMatrix x, ConstMatrix stats, Matrix dgain, Matrix dbias) {
  expect_alike("accumulate_norm_gradients: an argument", x, dy);
  expect_fp32("accumulate_norm_gradients: stats", stats, x.rows, 2);
  expect_shape("accumulate_norm_gradients: dgain", dgain, 1, x.cols);
  backend().accumulate_gain_gradient(dy, x, stats, dgain);
  if (dbias.present()) accumulate_rows(dy, {}, dbias);
}

}  // namespace shardlab::kernels
