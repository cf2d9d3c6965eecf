#include "frameworks/formats.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "scenario/keys/written.h"

namespace shardlab::frameworks {
namespace {

/// The script's options that gave no key.
Names options_left_behind(const Source& script) {
  Names words;
  boost::split(words, script.text, !(boost::is_alnum() || boost::is_any_of("-_")));
  Names options;
  for (const std::string& word : words) {
    const auto gave = [&](const Claim& claim) { return claim.setting.path == word; };
    if (word.size() < 3 || !word.starts_with("--") || word[2] == '-' || std::ranges::count(options, word) > 0) continue;
    if (std::ranges::none_of(script.claims.claims, gave)) options.push_back(word);
  }
  return options;
}

}  // namespace

Json option_value(const Scenario& scenario, KeyName key) {
  const std::string text = json_of(key_at(key), scenario);
  if (text.empty()) return nullptr;
  const Json value = Json::parse(text);
  // A real number is written 1.0, where the key shows 1.
  if (key == "train.betas") return value.get<std::vector<double>>();
  const std::optional<Domain>& domain = key_at(key).field.domain;
  return domain && domain->kind == Domain::Kind::number ? Json(value.get<double>()) : value;
}

Names notes_on_options_left(const std::vector<Source>& sources) {
  Names notes;

  for (const Source& source : sources) {
    if (source.deepspeed || source.text.empty()) continue;
    const Names left =
        source.trainer ? options_without_keys(*source.trainer, deepspeed_in(sources)) : options_left_behind(source);
    notes.push_back(fmt::format("the launcher and the environment of {} are not carried{}{}", printable(source.origin),
                                left.empty() ? "" : ", nor are ", boost::join(left, ", ")));
  }
  return notes;
}

Names notes_on_new_file(const Scenario& scenario, const std::vector<Source>& sources, EmitFormat format) {
  Names notes = notes_on_options_left(sources);
  Names unmodelled;
  for (const Unmodelled& each : scenario.unmodelled) {
    if (each.difference == Difference::other_job) unmodelled.push_back(printable(each.setting));
  }
  if (!unmodelled.empty()) notes.push_back("this is the job without " + boost::join(unmodelled, ", "));
  if (scenario.framework.family != FrameworkFamily::trainer) {
    notes.push_back(fmt::format("the figures are those of {}; pass --framework {} for those of this file",
                                printable(scenario.framework.name), profile_of(format)));
  }
  return notes;
}

}  // namespace shardlab::frameworks
