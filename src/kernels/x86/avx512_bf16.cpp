#include "kernels/simd/make_backend.h"
#include "kernels/simd/micro_kernel.h"

namespace shardlab::kernels {
namespace avx512_bf16 {
namespace {

Vec multiply_add_pairs(Vec a, Vec b, Vec sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));  // Clang 16 crashes on the intrinsic's bf16 vectors
  return sum;
}

constexpr GemmKernels kPairGemm = {.sizes = kTileSizes,
                                   .values_per_word = 2,
                                   .reads_in_place = true,
                                   .pack = pack_pairs,
                                   .multiply = multiply_block<multiply_add_pairs>};

}  // namespace
}  // namespace avx512_bf16

constinit const Backend kAvx512Bf16Backend =
    avx512_bf16::make_backend(avx512_bf16::kWidenedGemm, avx512_bf16::kPairGemm);

}  // namespace shardlab::kernels
