#pragma once

#include <functional>
#include <string>

namespace shardlab::frameworks {

/// The value of what stands inside $(( )), or an unknown. `variable` gives the text of a bare name.
std::string shell_arithmetic(const std::string& expression,
                             const std::function<std::string(const std::string&)>& variable);

}  // namespace shardlab::frameworks
