#include "kernels/isa.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "kernels/backend.h"

namespace shardlab::kernels {
namespace {

// In the order of Isa.
constexpr std::array kIsaNames = {"portable", "avx2", "avx512", "avx512_bf16", "neon"};
#ifdef __x86_64__
constexpr std::array kBackends = {&kPortableBackend, &kAvx2Backend, &kAvx512Backend, &kAvx512Bf16Backend};
#elif defined(__aarch64__)
constexpr std::array<const Backend*, kIsaNames.size()> kBackends = {&kPortableBackend, {}, {}, {}, &kNeonBackend};
#else
constexpr std::array kBackends = {&kPortableBackend};
#endif

Isa& selected_isa() {
  static Isa isa = supported_isas().back();
  return isa;
}

}  // namespace

std::string_view name_of(Isa isa) { return kIsaNames.at(static_cast<std::size_t>(isa)); }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::portable};
#ifdef __x86_64__
  __builtin_cpu_init();
  // Every CPU with AVX2 has F16C, which Clang 16 cannot test for.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return isas;
  isas.push_back(Isa::avx2);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return isas;
  }
  isas.push_back(Isa::avx512);
  if (__builtin_cpu_supports("avx512bf16")) isas.push_back(Isa::avx512_bf16);
#elif defined(__aarch64__)
  isas.push_back(Isa::neon);
#endif
  return isas;
}

Isa active_isa() { return selected_isa(); }

void select_isa(Isa isa) {
  ensure(std::ranges::count(supported_isas(), isa) > 0, "this CPU cannot run the {} kernels", name_of(isa));
  selected_isa() = isa;
}

const Backend& backend() { return *kBackends[static_cast<std::size_t>(selected_isa())]; }

}  // namespace shardlab::kernels
