#pragma once

#include <cstdint>
#include <string>

namespace shardlab::cli {

/// The value of --tokens, such as "1.4T", "300B" or "2e12".
std::int64_t token_count(const std::string& text);

}  // namespace shardlab::cli
