// Compiled for the host's own instructions.
#include <array>

#include "host_timing.h"
#include "kernels/simd/vector.h"

namespace shardlab::kernels {
namespace {

using native::Vec;

constexpr int kChains = 12;
constexpr int kRepeats = 1'000'000;

template <typename Product>
double run_chains(Product product) {
  static volatile float seed = 0;
  const Vec factor = native::splat(seed);
  std::array<Vec, kChains> sums{};
#pragma GCC unroll 12
  for (Vec& sum : sums) sum = native::splat(seed);
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = product(factor, factor, sum);
  }
#pragma GCC unroll 12
  for (const Vec& sum : sums) seed = sum[0];
  return 2.0 * native::kLanes * kChains * kRepeats;
}

}  // namespace

double saturate_core([[maybe_unused]] DType dtype) {
#ifdef __AVX512BF16__
  if (dtype == DType::bf16) {
    return 2 * run_chains([](Vec a, Vec b, Vec sum) {
             asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
             return sum;
           });
  }
#endif
  return run_chains([](Vec a, Vec b, Vec sum) { return native::multiply_add(a, b, sum); });
}

}  // namespace shardlab::kernels
