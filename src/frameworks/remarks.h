// A remark carries a scenario key in an emitted file, for `import` to read back, where the framework has no option.
#pragma once

#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab::frameworks {

/// How the key's remark starts in a script or a YAML file, where it is a comment.
std::string remark_start(KeyName key);
/// The keys in all such comments.
Value remarks_in(std::string_view text, const std::string& origin);

/// The key's value as JSON; empty if it has none.
std::string remark_of(const Scenario& scenario, KeyName key);
/// For a key that neither an option nor a remark can give its value.
[[noreturn]] void refuse_mismatch(const std::string& file, const Scenario& wanted, KeyName key);
/// Notes the profile's figures that only a remark keeps as the estimate had them, against the file's own settings.
void note_assumed_figures(const Scenario& scenario, const KeySet& remarked, Names& notes);

}  // namespace shardlab::frameworks
