#include "kernels/adamw.h"

#include <cmath>

#include "kernels/backend.h"
#include "kernels/checks.h"

namespace shardlab::kernels {

void adamw(const AdamWStep& step, ConstMatrix gradient, Matrix master, Matrix mean, Matrix variance) {
  expect_shape("adamw: the gradient", gradient, 1, master.cols);
  for (const Matrix& state : {master, mean, variance}) expect_fp32("adamw: the state", state, 1, master.cols);
  ensure(step.count > 0, "adamw: the step count is {} and must be at least 1", step.count);
  const auto count = static_cast<double>(step.count);
  const AdamWFactors factors = {.gradient = static_cast<float>(step.gradient_factor),
                                .mean_rate = static_cast<float>(1 - step.beta1),
                                .beta2 = static_cast<float>(step.beta2),
                                .variance_rate = static_cast<float>(1 - step.beta2),
                                .deviation = static_cast<float>(1 / std::sqrt(1 - std::pow(step.beta2, count))),
                                .eps = static_cast<float>(step.eps),
                                .step_size = static_cast<float>(step.lr / (1 - std::pow(step.beta1, count))),
                                .decay = static_cast<float>(step.lr * step.weight_decay)};
  backend().adamw(factors, gradient, master, mean, variance);
}

double sum_of_squares(ConstMatrix x) {
  expect_floating("sum_of_squares: x", x);
  return backend().sum_of_squares(x);
}

}  // namespace shardlab::kernels
