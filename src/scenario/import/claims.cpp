#include "scenario/import/claims.h"

#include <boost/algorithm/string/join.hpp>

namespace shardlab::import {

void Claims::add_remarks(const Value& keys) {
  Settings settings;
  settings.add("", keys, Layer::imported_file);
  for (const auto& entry : settings.all()) {
    std::erase_if(claims, [&](const Claim& claim) { return claim.key == entry.first; });
    claims.push_back({entry.first, entry.second});
    // An imported profile would follow the card.
    if (entry.first == "plan.framework") claims.back().setting.layer = Layer::scenario_file;
  }
}

void Claims::warn_unmodelled(const std::string& origin, const Names& settings) {
  if (settings.empty()) return;
  notes.push_back(fmt::format("{} sets what affects time or memory and is not modelled: {}", printable(origin),
                              boost::join(settings, ", ")));
}

}  // namespace shardlab::import
