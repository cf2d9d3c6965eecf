// Files that the build embeds.
#pragma once

#include <string_view>

namespace shardlab::report {

std::string_view chart_library();
std::string_view page_script();
std::string_view page_style();

}  // namespace shardlab::report
