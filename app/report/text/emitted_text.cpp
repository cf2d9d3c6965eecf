#include "app/report/text/emitted_text.h"

#include <fmt/core.h>

#include <boost/algorithm/string.hpp>
#include <span>

#include "io/document.h"

namespace shardlab::report {
namespace {

using Lines = std::span<const std::string>;

Names lines_of(const std::string& text) {
  Names lines;
  boost::split(lines, boost::erase_all_copy(text, "\r"), boost::is_any_of("\n"));
  return lines;
}

/// The fewest lines to pass over in each, until they agree again or both end. An edit touches few, so this is short.
std::pair<std::size_t, std::size_t> next_agreement(Lines before, Lines after) {
  for (std::size_t passed = 0; passed < before.size() + after.size(); ++passed) {
    for (std::size_t removed = 0; removed <= passed && removed < before.size(); ++removed) {
      const std::size_t added = passed - removed;
      if (added < after.size() && before[removed] == after[added]) return {removed, added};
    }
  }
  return {before.size(), after.size()};
}

}  // namespace

std::string difference_text(const Emitted& emitted) {
  if (emitted.original_file.empty()) return "";
  const Names original = lines_of(emitted.original_text);
  const Names edited = lines_of(emitted.text);
  std::string text;
  for (Lines before = original, after = edited; !before.empty() || !after.empty();) {
    auto [removed, added] = next_agreement(before, after);
    if (removed + added == 0) {
      removed = added = 1;
    } else {
      text += fmt::format("@@ line {}\n", original.size() - before.size() + 1);
      for (const std::string& line : before.first(removed)) text += "-" + line + "\n";
      for (const std::string& line : after.first(added)) text += "+" + line + "\n";
    }
    before = before.subspan(removed);
    after = after.subspan(added);
  }
  return text;
}

std::string emitted_text(const Emitted& emitted) {
  std::string text = difference_text(emitted);
  if (!emitted.original_file.empty()) {
    const std::string file = printable(emitted.original_file);
    text =
        text.empty() ? fmt::format("{} needs no change.\n", file) : fmt::format("What changes in {}:\n{}", file, text);
  }
  for (const std::string& note : emitted.notes) text += fmt::format("shardlab: warning: {}\n", note);
  return text;
}

}  // namespace shardlab::report
