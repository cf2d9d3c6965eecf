#include <Eigen/Core>

#include "gemm_peers.h"

namespace shardlab::kernels {

void eigen_gemm(const Product& product) {
  using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Eigen::Map<const RowMajor> a(floats_of(product.a), product.a.rows, product.a.cols);
  const Eigen::Map<const RowMajor> b(floats_of(product.b), product.b.rows, product.b.cols);
  Eigen::Map<RowMajor> c(floats_of(product.c), product.c.rows, product.c.cols);
  switch (product.layout) {
    case Layout::nt: c.noalias() = a * b.transpose(); break;
    case Layout::nn: c.noalias() = a * b; break;
    case Layout::tn: c.noalias() = a.transpose() * b; break;
  }
}

}  // namespace shardlab::kernels
