#include "frameworks/reimport.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/load.h"
#include "frameworks/setting_kinds.h"
#include "io/stand_in.h"
#include "scenario/keys/written.h"

namespace shardlab::emitting {
namespace {

using import::is_listed;

const WrittenKey* written_in(const Scenario& scenario, const std::string& key) {
  const auto found = std::ranges::find(scenario.written, key, &WrittenKey::key);
  return found == scenario.written.end() ? nullptr : &*found;
}

/// In one spelling, whatever the dtype.
std::string meaning_of(const Key& key, const Scenario& scenario) {
  const Precision& precision = scenario.precision;
  if (key.path == "precision.grad_dtype") return precision.grad_dtype == precision.dtype ? "same" : "fp32";
  if (key.path == "load.dtype") return std::string(name_of(scenario.load.dtype.value_or(precision.dtype)));
  return key.field.show(scenario);
}

bool is_idle(const std::string& key, const Scenario& scenario) {
  if (key == "plan.prefetch" || key == "profile.memory.update_elements") return scenario.plan.zero != 3;
  if (key == "plan.cp_style") return scenario.plan.cp == 1;
  if (key == "load.dtype") return scenario.load.weights == LoadMode::sharded;
  if (key == "train.pad_multiple") return !scenario.train.is_ragged();
  return false;
}

/// The script's options that gave no key.
Names options_left_behind(const import::Source& script) {
  Names words;
  boost::split(words, script.text, !(boost::is_alnum() || boost::is_any_of("-_")));
  Names options;
  for (const std::string& word : words) {
    const auto gave = [&](const import::Claim& claim) { return claim.setting.path == word; };
    if (word.size() < 3 || !word.starts_with("--") || word[2] == '-' || std::ranges::count(options, word) > 0) continue;
    if (std::ranges::none_of(script.claims.claims, gave)) options.push_back(word);
  }
  return options;
}

}  // namespace

KeySet job_keys() {
  KeySet keys;
  for (const Key& key : scenario_keys()) {
    if (is_listed("plan.* precision.* train.* load.* profile.*", key.path)) keys.insert(key.path);
  }
  keys.erase("train.lengths_unknown");  // of the data, and not of the job
  return keys;
}

bool decides_figures(const std::string& key) {
  return is_listed(
      "plan.* load.* profile.* precision.*dtype precision.master train.seq train.global_batch train.lora* train.freeze "
      "train.lengths* train.batching train.pad_multiple train.prompt_share train.tiles",
      key);
}

std::string remark_of(const Scenario& scenario, const std::string& key) {
  if (key == "load.dtype")
    return json_text(std::string(name_of(scenario.load.dtype.value_or(scenario.precision.dtype))));
  const WrittenKey* written = written_in(scenario, key);
  const bool is_as_given = key.starts_with("cluster.") ? key != "cluster.cards" : key == "load.storage";
  if (written != nullptr && (is_as_given || written->json.starts_with("\"/"))) return written->json;
  if (key == "plan.framework") return json_text(scenario.framework.name);
  return json_of(*std::ranges::find(scenario_keys(), key, &Key::path), scenario);
}

void refuse_mismatch(const std::string& file, const Scenario& wanted, const std::string& key) {
  const std::string value = remark_of(wanted, key);
  refuse("{} cannot be written so that {} is {}; another of the job's settings decides it, so change it there",
         printable(file), key, value.empty() ? "unset" : printable(value));
}

void note_assumed_figures(const Scenario& scenario, const KeySet& remarked, Names& notes) {
  Names figures;
  for (const std::string& key : remarked) {
    if (is_listed(
            "profile.memory.reduce_buffers profile.memory.*_copies profile.memory.fused_swiglu profile.memory.copies_*",
            key) &&
        !scenario.stated.contains(key)) {
      figures.push_back(key);
    }
  }
  if (figures.empty()) return;
  notes.push_back(fmt::format(
      "the file's settings give another {} than the estimate took; without that remark it is estimated as it will run",
      boost::join(figures, " and ")));
}

Names notes_on_options_left(const std::vector<import::Source>& sources) {
  Names notes;
  const auto config = std::ranges::find_if(sources, [](const auto& source) { return source.deepspeed.has_value(); });
  for (const import::Source& source : sources) {
    if (source.deepspeed || source.text.empty()) continue;
    const Names left = source.trainer ? import::options_without_keys(
                                            *source.trainer, config == sources.end() ? nullptr : &*config->deepspeed)
                                      : options_left_behind(source);
    notes.push_back(fmt::format("the launcher and the environment of {} are not carried{}{}", printable(source.origin),
                                left.empty() ? "" : ", nor are ", boost::join(left, ", ")));
  }
  return notes;
}

Names notes_on_new_file(const Scenario& scenario, const std::vector<import::Source>& sources, EmitFormat format) {
  Names notes = notes_on_options_left(sources);
  Names unmodelled;
  for (const Unmodelled& each : scenario.unmodelled) {
    if (each.difference == Difference::other_job) unmodelled.push_back(printable(each.setting));
  }
  if (!unmodelled.empty()) notes.push_back("this is the job without " + boost::join(unmodelled, ", "));
  if (!is_listed("deepspeed transformers", scenario.framework.name)) {
    notes.push_back(fmt::format("the figures are those of {}; pass --framework {} for those of this file",
                                printable(scenario.framework.name), profile_of(format)));
  }
  return notes;
}

Reimport::Reimport(const Scenario& wanted, const Inputs& inputs, std::string file, std::string_view given)
    : wanted_(wanted), sources_(inputs.sources), file_(std::move(file)) {
  std::ranges::copy_if(inputs.overrides, std::back_inserter(overrides_),
                       [](const std::string& each) { return each.starts_with("script."); });
  for (const Unmodelled& each : wanted.unmodelled) overrides_.push_back("ignore=" + each.setting);
  if (written_in(wanted, "model.from") == nullptr) overrides_.emplace_back("model.from=null");
  for (const WrittenKey& key : wanted.written) {
    if (is_listed("model.* cluster.*", key.key) || (wanted.stated.contains(key.key) && is_listed(given, key.key))) {
      overrides_.push_back(key.key + "=" + key.json);
    }
  }
  overrides_.push_back(fmt::format("cluster.cards={}", wanted.cluster.cards));
  if (is_listed(given, "plan.framework")) overrides_.push_back("plan.framework=" + remark_of(wanted, "plan.framework"));
}

KeySet Reimport::differing(const std::string& text) const {
  const import::StandIn stand_in(file_, text);
  // A text that is half edited need not suit the cards yet.
  const Scenario again = load_for_search(sources_, overrides_);
  const KeySet compared = job_keys();
  KeySet keys;
  for (const Key& key : scenario_keys()) {
    if (!compared.contains(key.path) || is_idle(key.path, wanted_) || !key.applies_to(wanted_)) continue;
    if (key.applies_to(again) && meaning_of(key, wanted_) != meaning_of(key, again)) keys.insert(key.path);
  }
  return keys;
}

}  // namespace shardlab::emitting
