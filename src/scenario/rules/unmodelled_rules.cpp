#include "scenario/rules/unmodelled_rules.h"

#include <fmt/format.h>

#include <algorithm>

namespace shardlab {
namespace {

const std::string& one_line(const Value& value) {
  if (std::ranges::any_of(value.text(), [](unsigned char letter) { return letter < ' '; })) {
    value.reject("expected one line of text");
  }
  return value.text();
}

}  // namespace

void refuse_settings(const std::vector<Unmodelled>& settings, const std::string& consequence) {
  Names clauses;
  std::string options;
  for (const Unmodelled& each : settings) {
    const Value where{.path = each.setting, .origin = each.place.file, .line = each.place.line};
    clauses.push_back(fmt::format("{} is not modelled: it {}", where.place(), each.does));
    options += " --ignore " + printable(each.bare_name());
  }
  throw InputError(fmt::format("{}. {}; for the figures without {}, pass{}", fmt::join(clauses, "; "), consequence,
                               settings.size() == 1 ? "it" : "them", options),
                   {settings.front().place.file, settings.front().place.line, settings.front().setting});
}

Names settle_ignored(std::vector<Unmodelled>& settings, const Names& ignored) {
  Names names;
  for (const Unmodelled& each : settings) names.push_back(each.bare_name());
  Names notes;
  for (const std::string& name : ignored) {
    bool is_used = false;
    for (Unmodelled& each : settings) {
      if (each.is_named(name)) is_used = each.ignored = true;
    }
    if (is_used) continue;
    notes.push_back(fmt::format("--ignore {} has no effect: {}the files have no setting of that name that is left out",
                                printable(name), did_you_mean(name, names)));
  }
  std::vector<Unmodelled> decisive;
  std::ranges::copy_if(settings, std::back_inserter(decisive), [](const Unmodelled& each) {
    return each.difference == Difference::other_job && !each.ignored;
  });
  if (!decisive.empty()) refuse_settings(decisive, "An answer would be that of another job");
  return notes;
}

std::vector<Unmodelled> read_unmodelled(const Value& list) {
  constexpr double kLargestShare = 1000;
  const Names differences(kDifferenceNames.begin(), kDifferenceNames.end());
  std::vector<Unmodelled> settings;
  for (const Value& item : list.items()) {
    item.allow_only({"setting", "difference", "does", "most_share", "most_bytes", "ignored"});
    const Value* share = item.find("most_share");
    const Value* bytes = item.find("most_bytes");
    const Value* ignored = item.find("ignored");
    settings.push_back({.setting = item.at("setting").text(),
                        .difference = static_cast<Difference>(item.at("difference").choice(differences)),
                        .does = one_line(item.at("does")),
                        .most_share = share == nullptr ? kUnboundedShare : share->number(0, kLargestShare),
                        .place = {item.origin, item.line},
                        .most_bytes = bytes == nullptr ? 0 : bytes->integer(1, std::numeric_limits<int64_t>::max()),
                        .ignored = ignored != nullptr && ignored->flag()});
  }
  return settings;
}

}  // namespace shardlab
