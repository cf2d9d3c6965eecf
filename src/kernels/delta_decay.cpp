// The gate of Gated DeltaNet. It has one value for each token and head, too few to need vector code.
#include <algorithm>
#include <cmath>

#include "kernels/checks.h"
#include "kernels/delta_rule.h"
#include "kernels/scratch.h"

namespace shardlab::kernels {
namespace {

double log_decay_at(double rate, double x) { return -rate * (std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)))); }

double log_decay_slope_at(double rate, double x) { return -rate / (1 + std::exp(-x)); }

/// function(exp(a_log), a + dt_bias) in fp32, valid until the next call.
Matrix map_decay_gate(ConstMatrix a, ConstMatrix a_log, ConstMatrix dt_bias, double (*function)(double, double)) {
  expect_shape("decay: a_log", a_log, 1, a.cols);
  expect_shape("decay: dt_bias", dt_bias, 1, a.cols);
  thread_local Scratch logs, biases, values;
  const float* log_rates = floats_of(logs.widened(a_log));
  const float* bias = floats_of(biases.widened(dt_bias));
  const Matrix result = values.widened(a);
  for (int64_t head = 0; head < a.cols; ++head) {
    const double rate = std::exp(static_cast<double>(log_rates[head]));
    for (int64_t token = 0; token < a.rows; ++token) {
      float& value = floats_of(result, token)[head];
      value = static_cast<float>(function(rate, static_cast<double>(value) + bias[head]));
    }
  }
  return result;
}

}  // namespace

void decay(ConstMatrix a, ConstMatrix a_log, ConstMatrix dt_bias, Matrix g) {
  expect_alike("decay: an argument", a, g);
  convert(map_decay_gate(a, a_log, dt_bias, log_decay_at), g);
}

void decay_backward(ConstMatrix dg, ConstMatrix a, ConstMatrix a_log, ConstMatrix dt_bias, Matrix da) {
  expect_alike("decay_backward: an argument", a, dg, da);
  multiply(dg, map_decay_gate(a, a_log, dt_bias, log_decay_slope_at), da);
}

void accumulate_decay_gradients(ConstMatrix dg, ConstMatrix a, ConstMatrix a_log, ConstMatrix dt_bias, Matrix da_log,
                                Matrix ddt_bias) {
  expect_alike("accumulate_decay_gradients: dg or a", a, dg);
  expect_alike("accumulate_decay_gradients: a parameter's gradient", a_log, da_log, ddt_bias);
  // g is its own derivative by a_log.
  accumulate_rows(dg, map_decay_gate(a, a_log, dt_bias, log_decay_at), da_log);
  accumulate_rows(dg, map_decay_gate(a, a_log, dt_bias, log_decay_slope_at), ddt_bias);
}

}  // namespace shardlab::kernels
