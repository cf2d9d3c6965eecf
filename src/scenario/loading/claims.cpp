#include "scenario/loading/claims.h"

#include <algorithm>

namespace shardlab {

Value Claims::with_numbers(const Value& source, const std::vector<double>& numbers) {
  Value list = with_text(source, "");
  list.kind = Value::Kind::list;
  for (const double number : numbers) list.children.push_back(with_text(source, number));
  return list;
}

const Claim* Claims::find(KeyName key) const {
  const auto claim = std::ranges::find(claims, key, &Claim::key);
  return claim == claims.end() ? nullptr : &*claim;
}

void Claims::withdraw(KeyName key) {
  std::erase_if(claims, [&](const Claim& claim) { return claim.key == key; });
}

void Claims::add_remarks(const Value& keys) {
  Settings settings;
  settings.add("", keys, Layer::imported_file, std::filesystem::path(keys.origin).parent_path());
  for (const auto& entry : settings.all()) {
    withdraw(entry.first);
    claims.push_back({entry.first, entry.second});
    // As an imported value, it would give way to its counterpart on the other vendor's card.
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

}  // namespace shardlab
