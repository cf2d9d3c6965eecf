#pragma once

#include "kernels/elementwise.h"
#include "kernels/matrix.h"

namespace shardlab::kernels {

/// The three products of a linear layer whose weight is [out, in].
enum class Layout {
  nt,  ///< c[m, n] = a[m, k] b[n, k]^T, forward
  nn,  ///< c[m, n] = a[m, k] b[k, n], input gradient
  tn,  ///< c[m, n] = a[k, m]^T b[k, n], weight gradient
};

/// c = activation(scale * product + bias + old c if accumulate), in fp32 until the one rounding to c's dtype.
struct Epilogue {
  float scale = 1;
  bool accumulate = false;
  ConstMatrix bias;  ///< [1, n], optional
  Activation activation = Activation::none;
  Matrix pre_activation;  ///< [m, n], optional: receives what the activation was applied to
};

/// a and b share a dtype; c may have another. Any of m, n and k may be zero.
/// The AVX-512 BF16 instruction takes values below 2^-126 for zero.
void gemm(Layout layout, ConstMatrix a, ConstMatrix b, Matrix c, const Epilogue& epilogue = {});

struct GemmShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
};

/// Checks that the arguments of a product agree.
GemmShape gemm_shape(Layout layout, ConstMatrix a, ConstMatrix b, ConstMatrix c, const Epilogue& epilogue);

/// The same as `gemm`, by a plain triple loop in double precision. It is slow, and is the reference in tests.
void reference_gemm(Layout layout, ConstMatrix a, ConstMatrix b, Matrix c, const Epilogue& epilogue = {});

}  // namespace shardlab::kernels
