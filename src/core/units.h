#pragma once

#include <cstdint>
#include <string>

namespace shardlab {

using std::int64_t;

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

/// "60.96 GiB"
std::string format_bytes(int64_t bytes);
/// "12.3 ms"
std::string format_seconds(double seconds);
/// "6.74B"
std::string format_count(int64_t count);

}  // namespace shardlab
