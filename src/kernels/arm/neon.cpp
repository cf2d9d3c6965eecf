// Only what every 64-bit Arm core has: Kunpeng 920 has neither SVE nor bf16 instructions.
#include "kernels/simd/make_backend.h"
#include "kernels/simd/micro_kernel.h"

namespace shardlab::kernels {

constinit const Backend kNeonBackend = neon::make_backend(neon::kWidenedGemm, neon::kWidenedGemm);

}  // namespace shardlab::kernels
