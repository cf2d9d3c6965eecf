// A value that only running a script would give. It travels inside text as a marker with no space or shell syntax in
// it, so it survives joining and splitting, and matters only if it reaches a setting that we read.
#pragma once

#include <string>
#include <string_view>

#include "io/document.h"

namespace shardlab::import {

/// Stands between a variable and a file in the name of an unknown that a sourced file may set.
inline constexpr std::string_view kFromMissingFile = " (from the missing ";

/// `name` is "$NNODES", or a description such as "the output of `nproc`".
std::string unknown(std::string_view name);
bool is_unknown(std::string_view text);
/// Of the first unknown in the text.
std::string unknown_name(std::string_view text);
std::string without_unknowns(std::string_view text);
/// The variable that holds the text takes the blame for its unknowns, unless another variable already has it.
std::string blamed_on(const std::string& variable, std::string_view text);

/// Refuses the value and says how to supply it. `key` is the scenario key that would replace it, if there is one.
[[noreturn]] void ask_for(const Value& value, const std::string& key = "");

}  // namespace shardlab::import
