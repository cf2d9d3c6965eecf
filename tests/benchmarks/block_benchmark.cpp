// The kernels of the blocks beyond a plain transformer's, on one thread. Those that multiply matrices are set beside
// the core's peak, and the rest beside a copy of their input. With --peak it prints only the peak in bf16, in GFLOP/s.
#include <fmt/core.h>

#include <cstring>
#include <deque>
#include <functional>
#include <limits>

#include "host_timing.h"
#include "kernels/attention.h"
#include "kernels/convolution.h"
#include "kernels/delta_rule.h"
#include "kernels/fp8.h"
#include "kernels/newton_schulz.h"
#include "kernels/quantize.h"
#include "kernels/routing.h"

namespace shardlab::kernels {
namespace {

constexpr int64_t kTokens = 512;
constexpr int64_t kHeads = 8;
constexpr int64_t kHeadDim = 64;
constexpr int64_t kWidth = kHeads * kHeadDim;

double best_seconds(const std::function<void()>& work) {
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kRounds; ++round) {
    const double start = thread_seconds();
    work();
    best = std::min(best, thread_seconds() - start);
  }
  return best;
}

class BlockBenchmark {
 public:
  void attention(std::string_view name, int64_t value_dim, float score_cap, bool has_sinks) {
    std::vector<KeyRange> causal(kTokens);
    for (std::int32_t query = 0; query < kTokens; ++query) causal[query] = {0, query + 1};
    const AttentionInputs inputs{.q = matrix(kWidth),
                                 .k = matrix(kWidth),
                                 .v = matrix(kHeads * value_dim),
                                 .head_dim = kHeadDim,
                                 .visible = causal,
                                 .value_dim = value_dim,
                                 .score_cap = score_cap,
                                 .sinks = has_sinks ? matrix(kHeads, 1) : Matrix{}};
    const Matrix out = matrix(kHeads * value_dim);
    const Matrix lse = matrix(kHeads, kTokens, DType::fp32);
    const std::array gradients = {matrix(kWidth), matrix(kWidth), matrix(kHeads * value_dim)};
    // Forward there is a product for the scores and one for the values, and backward there are three and two.
    beside_peak(name, kHeads * kTokens * kTokens * (4 * kHeadDim + 3 * value_dim), DType::fp32, [&] {
      attend(inputs, out, lse);
      attend_backward(inputs, out, out, lse, gradients[0], gradients[1], gradients[2]);
    });
  }

  void delta_net() {
    const DeltaInputs inputs{matrix(kWidth), matrix(kWidth), matrix(kWidth), filled(kHeads, -0.1F),
                             filled(kHeads, 0.5F)};
    const Matrix out = matrix(kWidth);
    const Matrix inverse = matrix(kHeads * kDeltaChunk);
    const DeltaGradients gradients{matrix(kWidth), matrix(kWidth), matrix(kWidth), filled(kHeads, 0),
                                   filled(kHeads, 0)};
    // The recurrence has three products with the state for each token, and twice as many backward.
    beside_peak("gated delta rule", 18 * kTokens * kWidth * kHeadDim, DType::fp32, [&] {
      delta_rule(inputs, out, inverse);
      delta_rule_backward(inputs, inverse, out, gradients);
    });
    const Matrix taps = matrix(4, kWidth);
    beside_copy("causal convolution", inputs.q, [&] { convolve(inputs.q, taps, out); });
  }

  void muon() {
    constexpr int kSteps = 5;
    constexpr int64_t kSide = 256;
    const Matrix start = matrix(kWidth, kSide);
    const Matrix x = matrix(kWidth, kSide);
    beside_peak("Muon's iteration", kSide * kSide * (2 * kWidth + kSide) * 2 * kSteps, DType::bf16, [&] {
      convert(start, x);
      orthogonalize(x, kSteps);
    });
  }

  void routing() {
    constexpr int64_t kExperts = 256;
    constexpr int64_t kChosen = 8;
    std::vector<std::int32_t> experts(kTokens * kChosen);
    std::vector<std::int32_t> slots(kTokens * kChosen);
    std::vector<std::int32_t> counts(kExperts);
    const Routes routes{filled(kChosen, 0), experts, slots, counts};
    const Matrix logits = matrix(kExperts);
    beside_copy("routing in groups", logits,
                [&] { route(logits, {.sigmoid = true, .groups = 8, .top_groups = 4, .group_rank_by = 2}, routes); });
    const Matrix x = matrix(kWidth);
    const Matrix sorted = matrix(kWidth, kTokens * kChosen);
    beside_copy("combining experts", sorted, [&] { combine(sorted, routes.shares, slots, x); });
  }

  void narrow_formats() {
    const Matrix x = matrix(kWidth, kTokens, DType::fp32);
    const Fp8Layout layout{.scaling = Fp8Scaling::block};
    const int64_t row_bytes = layout.row_bytes(kWidth);
    const Matrix packed{memory_.emplace_back().bytes(kTokens * row_bytes), DType::uint8, kTokens, row_bytes};
    beside_copy("to fp8", x, [&] { pack_fp8(x, layout, 0, packed); });
    beside_copy("from fp8", x, [&] { unpack_fp8(packed, layout, x); });
    const PackedPart part{{Quantization::nf4}, kTokens, kWidth};
    std::byte* codes = memory_.emplace_back().bytes(part.bytes());
    quantize(part, x, codes);
    beside_copy("from nf4", x, [&] { dequantize(part, codes, x); });
  }

 private:
  Matrix matrix(int64_t cols, int64_t rows = kTokens, DType dtype = DType::bf16) {
    return eighths(memory_.emplace_back(), dtype, rows, cols);
  }

  Matrix filled(int64_t cols, float value) {
    const Matrix x = memory_.emplace_back().matrix(kTokens, cols);
    std::fill_n(floats_of(x), x.elements(), value);
    return x;
  }

  static void beside_peak(std::string_view name, int64_t flops, DType dtype, const std::function<void()>& work) {
    const double gflops = static_cast<double>(flops) / best_seconds(work) * 1e-9;
    fmt::print("{:<36}{:8.1f} GFLOP/s, {:.2f} of the core's peak\n", name, gflops, gflops / peak_gflops(dtype));
  }

  void beside_copy(std::string_view name, ConstMatrix x, const std::function<void()>& work) {
    const int64_t bytes = x.elements() * element_bytes(x.dtype);
    std::byte* copy = memory_.emplace_back().bytes(bytes);
    const double seconds = best_seconds(work);
    fmt::print("{:<36}{:8.2f} values a ns, {:.3f} of a copy's speed\n", name,
               static_cast<double>(x.elements()) / seconds * 1e-9,
               best_seconds([&] { std::memcpy(copy, x.data, bytes); }) / seconds);
  }

  std::deque<Scratch> memory_;
};

}  // namespace
}  // namespace shardlab::kernels

int main(int argc, char** argv) {
  using namespace shardlab::kernels;
  if (argc > 1 && std::string_view(argv[1]) == "--peak") {
    fmt::print("{}\n", peak_gflops(shardlab::DType::bf16));
    return 0;
  }
  BlockBenchmark benchmark;
  benchmark.attention("attention", kHeadDim, 0, false);
  benchmark.attention("latent attention's narrower values", kHeadDim / 2, 0, false);
  benchmark.attention("attention with sinks", kHeadDim, 0, true);
  benchmark.attention("attention with capped scores", kHeadDim, 50, false);
  benchmark.delta_net();
  benchmark.muon();
  benchmark.routing();
  benchmark.narrow_formats();
}
