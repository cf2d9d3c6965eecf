// The valid values on either side of a refused one, as text for the refusal.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace shardlab {

/// "4 or 8", of the divisors of `whole` that `allowed` accepts; empty if it accepts none.
std::string nearest_divisors(std::int64_t whole, std::int64_t near,
                             const std::function<bool(std::int64_t)>& allowed = {});

std::string nearest_multiples(std::int64_t unit, std::int64_t near);

}  // namespace shardlab
