#pragma once

#include <string>
#include <string_view>

namespace shardlab::testing {

/// Hands the bytes to the reader of that kind of file. False if it refuses them; anything that it throws is a fault.
bool is_accepted_as(const std::string& kind, std::string_view bytes);

}  // namespace shardlab::testing
