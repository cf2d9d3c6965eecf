#include "kernels/simd/make_backend.h"
#include "kernels/simd/micro_kernel.h"

namespace shardlab::kernels {

constinit const Backend kAvx512Backend = avx512::make_backend(avx512::kWidenedGemm, avx512::kWidenedGemm);

}  // namespace shardlab::kernels
