#include "kernels/isa.h"

#include <algorithm>

#include "core/errors.h"
#include "kernels/backend.h"

namespace shardlab::kernels {
namespace {

struct Choice {
  Isa isa;
  const Backend* backend;
};

std::vector<Choice> host_choices() {
  std::vector<Choice> choices = {{Isa::portable, &kPortableBackend}};
#ifdef __x86_64__
  __builtin_cpu_init();
  // F16C is older than AVX2 on every CPU, and Clang 16 cannot ask for it.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return choices;
  choices.push_back({Isa::avx2, &kAvx2Backend});
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return choices;
  }
  choices.push_back({Isa::avx512, &kAvx512Backend});
  if (__builtin_cpu_supports("avx512bf16")) choices.push_back({Isa::avx512_bf16, &kAvx512Bf16Backend});
#endif
  return choices;
}

Choice& active_choice() {
  static Choice choice = host_choices().back();
  return choice;
}

}  // namespace

std::string_view name_of(Isa isa) {
  switch (isa) {
    case Isa::portable: return "portable";
    case Isa::avx2: return "avx2";
    case Isa::avx512: return "avx512";
    case Isa::avx512_bf16: return "avx512_bf16";
  }
  return {};
}

std::vector<Isa> supported_isas() {
  const std::vector<Choice> choices = host_choices();
  std::vector<Isa> isas(choices.size());
  std::ranges::transform(choices, isas.begin(), &Choice::isa);
  return isas;
}

Isa active_isa() { return active_choice().isa; }

void select_isa(Isa isa) {
  const std::vector<Choice> choices = host_choices();
  const auto found = std::ranges::find(choices, isa, &Choice::isa);
  ensure(found != choices.end(), "this CPU cannot run the {} kernels", name_of(isa));
  active_choice() = *found;
}

const Backend& backend() { return *active_choice().backend; }

}  // namespace shardlab::kernels
