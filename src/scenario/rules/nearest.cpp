#include <fmt/core.h>

#include <algorithm>

#include "core/units.h"
#include "scenario/rules/rules.h"

namespace shardlab {

std::string nearest_divisors(int64_t whole, int64_t near, const std::function<bool(int64_t)>& allowed) {
  int64_t below = 0;
  int64_t above = 0;
  for (int64_t factor = 1; factor * factor <= whole; ++factor) {
    if (whole % factor != 0) continue;
    for (const int64_t divisor : {factor, whole / factor}) {
      if (allowed && !allowed(divisor)) continue;
      if (divisor <= near) below = std::max(below, divisor);
      if (divisor > near && (above == 0 || divisor < above)) above = divisor;
    }
  }
  if (below > 0 && above > 0) return fmt::format("{} or {}", below, above);
  return below + above > 0 ? std::to_string(below + above) : "";
}

std::string nearest_multiples(int64_t unit, int64_t near) {
  const int64_t above = round_up(near, unit);
  return above > unit ? fmt::format("{} or {}", above - unit, above) : std::to_string(above);
}

}  // namespace shardlab
