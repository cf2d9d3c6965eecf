#include "frameworks/claims.h"

#include <boost/algorithm/string.hpp>

namespace shardlab::import {

void Claims::add_remarks(const Value& keys) {
  Settings settings;
  settings.add("", keys, Layer::imported_file, std::filesystem::path(keys.origin).parent_path());
  for (const auto& entry : settings.all()) {
    std::erase_if(claims, [&](const Claim& claim) { return claim.key == entry.first; });
    claims.push_back({entry.first, entry.second});
    // An imported profile would follow the card.
    if (entry.first == "plan.framework") claims.back().setting.layer = Layer::scenario_file;
  }
}

void Claims::append(const Claims& other) {
  claims.insert(claims.end(), other.claims.begin(), other.claims.end());
  notes.insert(notes.end(), other.notes.begin(), other.notes.end());
  unmodelled.insert(unmodelled.end(), other.unmodelled.begin(), other.unmodelled.end());
  switches.insert(other.switches.begin(), other.switches.end());
}

void Claims::leave_out(const Value& source, Difference difference, const std::string& does, double most_share) {
  if (std::ranges::count(unmodelled, source.path, &Unmodelled::setting) > 0) return;
  unmodelled.push_back({source.path, difference, does, most_share, {source.origin, source.line}});
}

Value remarks_in(std::string_view text, const std::string& origin) {
  constexpr std::string_view kMark = "# shardlab: ";
  Names lines;
  boost::split(lines, text, boost::is_any_of("\n"));
  for (std::string& line : lines) line = line.starts_with(kMark) ? line.substr(kMark.size()) : "";
  return parse_document(boost::join(lines, "\n"), origin);
}

}  // namespace shardlab::import
