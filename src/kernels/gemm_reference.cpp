#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/gemm.h"

namespace shardlab::kernels {
namespace {

std::vector<float> widen(ConstMatrix x) {
  std::vector<float> values(x.elements());
  convert(x, matrix_of(values.data(), x.rows, x.cols));
  return values;
}

double apply(Activation activation, double x) {
  switch (activation) {
    case Activation::none: break;
    case Activation::silu: return x / (1 + std::exp(-x));
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::sigmoid: return 1 / (1 + std::exp(-x));
  }
  return x;
}

}  // namespace

void reference_gemm(Layout layout, ConstMatrix a, ConstMatrix b, Matrix c, const Epilogue& epilogue) {
  const auto [m, n, k] = gemm_shape(layout, a, b, c, epilogue);
  const std::vector<float> a_values = widen(a);
  const std::vector<float> b_values = widen(b);
  const std::vector<float> bias = widen(epilogue.bias);
  std::vector<float> c_values = widen(c);
  std::vector<float> pre_activation(c_values.size());
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      double sum = 0;
      for (int64_t p = 0; p < k; ++p) {
        const double left = a_values[layout == Layout::tn ? p * m + i : i * k + p];
        sum += left * b_values[layout == Layout::nt ? j * k + p : p * n + j];
      }
      sum *= epilogue.scale;
      if (epilogue.bias.present()) sum += bias[j];
      if (epilogue.accumulate) sum += c_values[i * n + j];
      pre_activation[i * n + j] = static_cast<float>(sum);
      c_values[i * n + j] = static_cast<float>(apply(epilogue.activation, sum));
    }
  }
  if (epilogue.pre_activation.present()) convert(matrix_of(pre_activation.data(), m, n), epilogue.pre_activation);
  convert(matrix_of(c_values.data(), m, n), c);
}

}  // namespace shardlab::kernels
