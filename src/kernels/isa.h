// The kernels are compiled once for each instruction set, and the widest that the host supports is used.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace shardlab::kernels {

enum class Isa : std::uint8_t { portable, avx2, avx512, avx512_bf16, neon };

std::string_view name_of(Isa isa);

/// Narrowest first.
std::vector<Isa> supported_isas();

Isa active_isa();

/// For tests and benchmarks. It applies to every thread, so no kernel may be running.
void select_isa(Isa isa);

}  // namespace shardlab::kernels
