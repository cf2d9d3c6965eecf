#include "kernels/simd/make_backend.h"
#include "kernels/simd/micro_kernel.h"

namespace shardlab::kernels {

constinit const Backend kAvx2Backend = avx2::make_backend(avx2::kWidenedGemm, avx2::kWidenedGemm);

}  // namespace shardlab::kernels
