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
  sizings.insert(other.sizings.begin(), other.sizings.end());
}

void Claims::leave_out(const Value& source, Difference difference, const std::string& does, double most_share) {
  if (std::ranges::count(unmodelled, source.path, &Unmodelled::setting) > 0) return;
  unmodelled.push_back({source.path, difference, does, most_share, {source.origin, source.line}});
}

void Claims::leave_out_at_most(const Value& source, Difference difference, const std::string& does,
                               std::function<int64_t(const Scenario&)> most_bytes) {
  leave_out(source, difference, does);
  sizings[source.path] = [bytes_in = std::move(most_bytes)](const Scenario& scenario, Unmodelled& setting) {
    setting.most_bytes = bytes_in(scenario);
    return setting.most_bytes > 0;
  };
}

void Claims::leave_out_if_ragged(const Value& source, Difference difference, const std::string& does,
                                 double most_share) {
  leave_out(source, difference, does, most_share);
  sizings[source.path] = [](const Scenario& scenario, Unmodelled& /*setting*/) { return scenario.train.is_ragged(); };
}

}  // namespace shardlab
