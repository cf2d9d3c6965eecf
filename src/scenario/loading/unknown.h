// A value that only running a script would give. It travels inside text as a marker with no space or shell syntax in
// it, so it survives joining and splitting, and matters only if it reaches a setting that we read.
#pragma once

#include <string>
#include <string_view>

#include "io/document.h"

namespace shardlab {

/// Stands between a variable and a file in the name of an unknown that a sourced file may set.
inline constexpr std::string_view kFromMissingFile = " (from the missing ";

/// `name` is "$NNODES", or a description such as "the output of `nproc`".
std::string unknown(std::string_view name);
bool is_unknown(std::string_view text);
/// The name of the first unknown in the text.
std::string unknown_name(std::string_view text);
std::string without_unknowns(std::string_view text);
/// Renames the unknowns in the text after the variable that holds it, unless they are named after a variable already.
std::string blamed_on(const std::string& variable, std::string_view text);

/// Refuses the value and says how to supply it. `key` is the scenario key that would replace it, if there is one.
[[noreturn]] void ask_for(const Value& value, const std::string& key = "");

}  // namespace shardlab
