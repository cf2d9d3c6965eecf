// Sets our GEMM beside Eigen's, OpenBLAS's and oneDNN's on one thread. Every figure is a host measurement.
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "core/errors.h"
#include "gemm_peers.h"
#include "host_timing.h"
#include "kernels/isa.h"

namespace shardlab::kernels {
namespace {

constexpr double kFlopsPerSample = 4e8;

struct Case {
  Layout layout;
  GemmShape shape;
};

/// Squares, then the linear layers of a Llama with hidden 256, FFN 704 and vocabulary 2048, on 4 x 128 tokens.
std::vector<Case> cases() {
  std::vector<Case> all;
  for (int64_t size = 128; size <= 2048; size *= 2) all.push_back({Layout::nn, {size, size, size}});
  constexpr int64_t kTokens = 512;
  for (const auto& [out, in] : {std::pair{256, 256}, {704, 256}, {256, 704}, {2048, 256}}) {
    all.push_back({Layout::nt, {kTokens, out, in}});
    all.push_back({Layout::nn, {kTokens, in, out}});
    all.push_back({Layout::tn, {out, in, kTokens}});
  }
  return all;
}

double flops_of(GemmShape shape) { return 2 * static_cast<double>(shape.m * shape.n * shape.k); }

/// The matrices of a case in one dtype.
class Operands {
 public:
  Operands(const Case& one, DType dtype) {
    const auto [m, n, k] = one.shape;
    const Matrix a = one.layout == Layout::tn ? eighths(a_, dtype, k, m) : eighths(a_, dtype, m, k);
    const Matrix b = one.layout == Layout::nt ? eighths(b_, dtype, n, k) : eighths(b_, dtype, k, n);
    product = {one.layout, one.shape, a, b, eighths(c_, dtype, m, n)};
    writable_a = a;
    writable_b = b;
  }

  Product product;
  Matrix writable_a;
  Matrix writable_b;

 private:
  Scratch a_, b_, c_;
};

struct Entrant {
  std::string_view name;
  std::function<void()> run;
  Product product;
  double best_seconds = std::numeric_limits<double>::infinity();
};

/// Holds some rows, the first and the last among them, to the triple loop, bit for bit.
void check(const Entrant& entrant) {
  const auto& [layout, shape, a, b, c] = entrant.product;
  fill_zero(c);
  entrant.run();
  Scratch memory;
  const Matrix expected = {memory.bytes(shape.n * element_bytes(c.dtype)), c.dtype, 1, shape.n};
  for (const int64_t row : {int64_t{0}, shape.m / 3, shape.m - 1}) {
    reference_gemm(layout, layout == Layout::tn ? a.col_range(row, 1) : a.row_range(row, 1), b, expected);
    ensure(std::equal(c.at(row), c.at(row + 1), expected.data), "{} is wrong in row {} of {} x {} x {}", entrant.name,
           row, shape.m, shape.n, shape.k);
  }
}

/// Exponentials differ in their last bits, and separate kernels round three times.
void check_fused(const Entrant& entrant, ConstMatrix bias) {
  const auto& [layout, shape, a, b, c] = entrant.product;
  fill_zero(c);
  entrant.run();
  std::vector<float> expected(shape.n);
  std::vector<float> found(shape.n);
  reference_gemm(layout, a.row_range(0, 1), b, matrix_of(expected.data(), 1, shape.n),
                 {.bias = bias, .activation = Activation::silu});
  convert(c.row_range(0, 1), matrix_of(found.data(), 1, shape.n));
  for (int64_t col = 0; col < shape.n; ++col) {
    ensure(std::abs(found[col] - expected[col]) < 0.02 * (1 + std::abs(expected[col])), "{} is wrong", entrant.name);
  }
}

/// Entrants take turns and keep their best time, so that other work on the host favours none.
void race(std::vector<Entrant>& entrants, GemmShape shape, const std::function<void(const Entrant&)>& verify = check) {
  std::erase_if(entrants, [](const Entrant& entrant) { return !entrant.run; });
  std::ranges::for_each(entrants, verify);
  const auto repeats = static_cast<int>(std::ceil(kFlopsPerSample / flops_of(shape)));
  for (int round = 0; round < kRounds; ++round) {
    for (Entrant& entrant : entrants) {
      const double start = thread_seconds();
      for (int repeat = 0; repeat < repeats; ++repeat) entrant.run();
      entrant.best_seconds = std::min(entrant.best_seconds, (thread_seconds() - start) / repeats);
    }
  }
}

/// Our GFLOP/s, and then our speed as a multiple of each peer's.
std::vector<double> measure(const Case& one, DType dtype, const std::vector<std::string_view>& peers) {
  const Operands operands(one, dtype);
  const Operands wide(one, DType::fp32);
  const Product& product = operands.product;
  const auto ours = [](const Product& what) { gemm(what.layout, what.a, what.b, what.c); };
  const auto through_fp32 = [&](void (*multiply)(const Product&)) {
    return [&, multiply] {
      if (dtype == DType::fp32) return multiply(product);
      convert(product.a, wide.writable_a);
      convert(product.b, wide.writable_b);
      multiply(wide.product);
      convert(wide.product.c, product.c);
    };
  };
  std::vector<Entrant> entrants = {{"shardlab", [&] { ours(product); }, product}};
  if (dtype == DType::fp16) {
    entrants.push_back({"our fp32", [&] { ours(wide.product); }, wide.product});
  } else {
    entrants.push_back({"oneDNN", prepare_onednn_matmul(product), product});
    entrants.push_back({"oneDNN", through_fp32(onednn_sgemm), product});
    entrants.push_back({"OpenBLAS", through_fp32(openblas_gemm), product});
    entrants.push_back({"Eigen", through_fp32(eigen_gemm), product});
  }
  race(entrants, one.shape);

  const double our_seconds = entrants.front().best_seconds;
  std::vector<double> figures = {flops_of(one.shape) / our_seconds * 1e-9};
  for (const std::string_view peer : peers) {
    double seconds = std::numeric_limits<double>::infinity();
    for (const Entrant& entrant : entrants) {
      if (entrant.name == peer || (peer == "faster" && (entrant.name == "oneDNN" || entrant.name == "OpenBLAS")))
        seconds = std::min(seconds, entrant.best_seconds);
    }
    figures.push_back(seconds / our_seconds);
  }
  return figures;
}

void print_row(std::string_view label, const std::vector<double>& figures) {
  fmt::print("{:<24}{:>10.1f}", label, figures.front());
  for (std::size_t column = 1; column < figures.size(); ++column) fmt::print("{:>10.2f}", figures[column]);
  fmt::print("\n");
}

/// Returns the geometric means.
std::vector<double> print_table(const std::vector<Case>& all,
                                const std::function<std::vector<double>(const Case&)>& figures_of) {
  std::vector<double> mean;
  std::vector<double> lowest;
  for (const Case& one : all) {
    const std::vector<double> figures = figures_of(one);
    mean.resize(figures.size(), 1);
    lowest.resize(figures.size(), std::numeric_limits<double>::infinity());
    const char* layout = one.layout == Layout::nt ? "nt" : one.layout == Layout::nn ? "nn" : "tn";
    print_row(fmt::format("{} {} x {} x {}", layout, one.shape.m, one.shape.n, one.shape.k), figures);
    for (std::size_t column = 0; column < figures.size(); ++column) {
      mean[column] *= std::pow(figures[column], 1 / static_cast<double>(all.size()));
      lowest[column] = std::min(lowest[column], figures[column]);
    }
  }
  print_row("geometric mean", mean);
  print_row("lowest", lowest);
  return mean;
}

void report(DType dtype, const std::vector<std::string_view>& peers) {
  fmt::print("\n{:<24}{:>10}", fmt::format("{}: m x n x k", name_of(dtype)), "GFLOP/s");
  for (const std::string_view peer : peers) fmt::print("{:>10}", peer);
  fmt::print("\n");
  double peak = 0;
  const std::vector<double> mean = print_table(cases(), [&](const Case& one) {
    peak = std::max(peak, peak_gflops(dtype));
    return measure(one, dtype, peers);
  });
  fmt::print("the mean is {:.0f}% of the core's measured peak, {:.0f} GFLOP/s\n", 100 * mean.front() / peak, peak);
}

/// Our fused speed as a multiple of that of our three kernels, and of oneDNN's with post-ops.
std::vector<double> measure_fused(const Case& one, DType dtype) {
  const Operands operands(one, dtype);
  const Product& p = operands.product;
  Scratch memory;
  const Matrix bias = eighths(memory, dtype, 1, one.shape.n);
  std::vector<Entrant> entrants = {
      {"fused", [&] { gemm(p.layout, p.a, p.b, p.c, {.bias = bias, .activation = Activation::silu}); }, p},
      {"separate",
       [&] {
         gemm(p.layout, p.a, p.b, p.c);
         add_row(p.c, bias, p.c);
         activate(Activation::silu, p.c, p.c);
       },
       p},
      {"oneDNN", prepare_onednn_matmul(p, bias), p}};
  race(entrants, one.shape, [&](const Entrant& entrant) { check_fused(entrant, bias); });
  std::vector<double> figures = {flops_of(one.shape) / entrants[0].best_seconds * 1e-9, NAN, NAN};
  for (std::size_t peer = 1; peer < entrants.size(); ++peer)
    figures[peer] = entrants[peer].best_seconds / entrants[0].best_seconds;
  return figures;
}

void report_fused(DType dtype) {
  fmt::print("\n{:<24}{:>10}{:>10}{:>10}\n", fmt::format("{} + bias + SiLU", name_of(dtype)), "GFLOP/s", "separate",
             "oneDNN");
  std::vector<Case> forward = cases();
  std::erase_if(forward, [](const Case& one) { return one.layout != Layout::nt; });
  print_table(forward, [&](const Case& one) { return measure_fused(one, dtype); });
}

}  // namespace
}  // namespace shardlab::kernels

int main() {
  using namespace shardlab;
  fmt::print("Host measurements on one thread, with our {} kernels. Under each peer is our speed divided by its.\n{}\n",
             name_of(kernels::active_isa()), kernels::start_peers());
  kernels::report(DType::fp32, {"faster", "oneDNN", "OpenBLAS", "Eigen"});
  kernels::report(DType::bf16, {"faster", "oneDNN", "OpenBLAS", "Eigen"});
  kernels::report(DType::fp16, {"our fp32"});
  for (const DType dtype : {DType::fp32, DType::bf16}) kernels::report_fused(dtype);
}
