// Other libraries' matrix products, each on one thread. The matrices are dense and share a dtype.
#pragma once

#include <functional>
#include <string>

#include "kernels/gemm.h"

namespace shardlab::kernels {

struct Product {
  Layout layout = Layout::nt;
  GemmShape shape;
  ConstMatrix a;
  ConstMatrix b;
  Matrix c;
};

/// These take fp32 only.
void eigen_gemm(const Product& product);
void openblas_gemm(const Product& product);
void onednn_sgemm(const Product& product);

/// Builds the matmul primitive, and returns what runs it. Empty where oneDNN lacks the dtype on this CPU. With a bias,
/// SiLU follows as a post-op.
std::function<void()> prepare_onednn_matmul(const Product& product, ConstMatrix bias = {});

/// Limits the libraries to one thread, and names their versions.
std::string start_peers();

}  // namespace shardlab::kernels
