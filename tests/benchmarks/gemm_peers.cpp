#include "gemm_peers.h"

#include <cblas.h>
#include <omp.h>

#include <dnnl.hpp>

#include "core/errors.h"

namespace shardlab::kernels {
namespace {

/// Describes x, or its transpose, where it lies.
dnnl::memory wrap(const dnnl::engine& engine, ConstMatrix x, bool transposed) {
  using dnnl::memory;
  const auto type = x.dtype == DType::bf16 ? memory::data_type::bf16 : memory::data_type::f32;
  const memory::desc layout = transposed ? memory::desc({x.cols, x.rows}, type, memory::format_tag::ba)
                                         : memory::desc({x.rows, x.cols}, type, memory::format_tag::ab);
  return {layout, engine, const_cast<std::byte*>(x.data)};
}

}  // namespace

void openblas_gemm(const Product& product) {
  const auto& [layout, shape, a, b, c] = product;
  cblas_sgemm(CblasRowMajor, layout == Layout::tn ? CblasTrans : CblasNoTrans,
              layout == Layout::nt ? CblasTrans : CblasNoTrans, shape.m, shape.n, shape.k, 1, floats_of(a), a.stride,
              floats_of(b), b.stride, 0, floats_of(c), c.stride);
}

void onednn_sgemm(const Product& product) {
  const auto& [layout, shape, a, b, c] = product;
  dnnl::sgemm(layout == Layout::tn ? 'T' : 'N', layout == Layout::nt ? 'T' : 'N', shape.m, shape.n, shape.k, 1,
              floats_of(a), a.stride, floats_of(b), b.stride, 0, floats_of(c), c.stride);
}

std::function<void()> prepare_onednn_matmul(const Product& product, ConstMatrix bias) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const dnnl::memory a = wrap(engine, product.a, product.layout == Layout::tn);
  const dnnl::memory b = wrap(engine, product.b, product.layout == Layout::nt);
  const dnnl::memory c = wrap(engine, product.c, false);
  std::unordered_map<int, dnnl::memory> arguments = {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}};
  dnnl::memory::desc bias_layout;
  dnnl::primitive_attr attributes;
  if (bias.present()) {
    bias_layout = (arguments[DNNL_ARG_BIAS] = wrap(engine, bias, false)).get_desc();
    dnnl::post_ops silu;
#if DNNL_VERSION_MAJOR >= 3
    silu.append_eltwise(dnnl::algorithm::eltwise_swish, 1, 0);
#else
    silu.append_eltwise(1, dnnl::algorithm::eltwise_swish, 1, 0);
#endif
    attributes.set_post_ops(silu);
  }
  constexpr bool kAllowEmpty = true;
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::matmul::primitive_desc plan(engine, a.get_desc(), b.get_desc(), bias_layout, c.get_desc(), attributes,
                                          kAllowEmpty);
#else
  const dnnl::matmul::primitive_desc plan({a.get_desc(), b.get_desc(), bias_layout, c.get_desc()}, attributes, engine,
                                          kAllowEmpty);
#endif
  if (!plan) return {};
  return [engine, arguments, matmul = dnnl::matmul(plan), stream = dnnl::stream(engine)]() mutable {
    matmul.execute(stream, arguments);
    stream.wait();
  };
}

std::string start_peers() {
  omp_set_num_threads(1);
  openblas_set_num_threads(1);
  return fmt::format("oneDNN {}.{}.{}; {}", DNNL_VERSION_MAJOR, DNNL_VERSION_MINOR, DNNL_VERSION_PATCH,
                     openblas_get_config());
}

}  // namespace shardlab::kernels
