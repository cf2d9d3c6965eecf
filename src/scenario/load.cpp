#include "scenario/load.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "core/shipped.h"
#include "scenario/keys.h"
#include "scenario/launches.h"
#include "scenario/model_source.h"
#include "scenario/plan_rules.h"
#include "scenario/planned_keys.h"
#include "scenario/profile_file.h"
#include "scenario/rules.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;

bool is_model_key(const Key& key) { return key.path.starts_with("model."); }
bool is_profiles(const Setting& setting) { return setting.layer == Layer::profile_file; }

/// Applies the rows of the table that start with `prefix`.
Scenario apply_keys(const Settings& settings, const Value& document, std::string_view prefix = "") {
  Scenario scenario;
  for (const Key& key : scenario_keys()) {
    if (!key.path.starts_with(prefix)) continue;
    const Setting* setting = settings.find(key.path);
    if (setting != nullptr && (!is_profiles(*setting) || default_applies(key, *setting, scenario, settings))) {
      key.set(scenario, *setting);
    } else if (key.fallback.text == "required") {
      refuse("{}: {} is not set; name a model, as in `model: llama-2-7b`, or give its layers, hidden and heads",
             printable(document.origin), key.path);
    } else if (key.fallback.fill && key.applies_to(scenario)) {
      key.fallback.fill(scenario);
    }
  }
  if (scenario.model.arch == Arch::gpt && scenario.model.positions == 0) scenario.model.positions = scenario.train.seq;
  return scenario;
}

std::vector<AssumedDefault> defaults_relied_on(const Scenario& scenario, const Settings& settings) {
  std::vector<AssumedDefault> defaults;
  for (const Key& key : scenario_keys()) {
    // What a model's file leaves out is part of that model, and no assumption of ours.
    if (is_model_key(key) && settings.find("model.from") != nullptr) continue;
    const Setting* setting = settings.find(key.path);
    if ((setting != nullptr && !is_profiles(*setting)) || !key.applies_to(scenario)) continue;
    if (key.default_matters && !key.default_matters(scenario)) continue;
    if (std::string value = key.field.show(scenario); !value.empty()) defaults.push_back({key.path, std::move(value)});
  }
  return defaults;
}

/// Whether the user's keys change the model that `source` describes. Pretrained weights must keep their shapes.
bool check_model_changes(const Scenario& scenario, const Settings& settings, const ModelSource& source,
                         const Value& document) {
  const Scenario original = apply_keys(source.settings, document, "model.");
  bool changed = false;
  for (const Key& key : scenario_keys()) {
    const Setting* setting = settings.find(key.path);
    if (!is_model_key(key) || setting == nullptr || key.field.show(scenario) == key.field.show(original)) continue;
    changed = true;
    const bool keeps_shapes = key.path.starts_with("model.rope_") || key.path == "model.window" ||
                              key.path == "model.norm_eps" || key.path.ends_with("top_k");
    if (source.weights_folder.empty() || keeps_shapes) continue;
    setting->reject(fmt::format(
        "the pretrained weights were made with {}; remove this key, or set model.from to {} for seeded weights",
        key.field.show(original), printable((source.weights_folder / "config.json").string())));
  }
  return changed;
}

/// A scenario as it is written.
struct Source {
  Value document;
  fs::path folder;
  std::string name;
};

Source read_source(const std::string& source) {
  if (source.empty()) return {parse_document("", "scenario")};
  const fs::path file(source);
  std::error_code error;
  const auto shipped = find_shipped("scenarios", source);
  if (shipped && !fs::is_regular_file(file, error)) {
    const fs::path path(shipped->path);
    return {parse_document(shipped->text, path), {}, path.stem()};
  }
  if (fs::exists(file, error)) return {read_document(file), file.parent_path(), file.stem()};
  if (find_shipped("models", source)) refuse("{0} is a model and not a scenario; pass --model {0}", source);
  if (find_shipped("cards", source)) refuse("{0} is a card and not a scenario; pass --card {0}", source);
  const Names names = shipped_names("scenarios");
  refuse("{}: there is no such file or shipped scenario; {}expected a YAML or JSON file, {}", printable(source),
         did_you_mean(source, names), one_of(names));
}

Settings settings_of(const Source& written, const Names& overrides) {
  if (const Value* type = written.document.find("model_type")) {
    type->reject("this is a model's config and not a scenario; name it in one as `model: FILE`, or pass --model FILE");
  }
  Settings settings;
  settings.add("", written.document, Layer::scenario_file, written.folder);
  for (const std::string& assignment : overrides) settings.add_override(assignment);
  return settings;
}

/// With a plan that breaks no rule, so that only the other keys are checked.
Scenario with_plain_plan(Scenario scenario) {
  scenario.plan = {.flash = scenario.plan.flash};
  scenario.cluster.cards = 1;
  return scenario;
}

Scenario resolve(const Source& written, const Names& overrides, bool plan_is_open = false) {
  const Value& document = written.document;
  Settings settings = settings_of(written, overrides);
  const Setting* from = settings.find("model.from");
  const ModelSource source = from == nullptr ? ModelSource{.name = "custom"} : read_model_source(*from);
  settings.fall_back_on(source.settings);
  refuse_planned_keys(settings);
  const Profile profile = read_profile(settings);
  settings.fall_back_on(profile.settings);

  Scenario scenario = apply_keys(settings, document);
  scenario.framework.name = profile.name;
  scenario.framework.launches = profile.launches;
  const bool changed = from != nullptr && check_model_changes(scenario, settings, source, document);
  scenario.model.name = source.name + (changed ? " (changed)" : "");
  scenario.model.weights_folder = source.weights_folder;
  scenario.name = written.name.empty() ? scenario.model.name : written.name;
  scenario.notes.insert(scenario.notes.begin(), source.notes.begin(), source.notes.end());
  scenario.notes.insert(scenario.notes.end(), profile.notes.begin(), profile.notes.end());
  check_rules(plan_is_open ? with_plain_plan(scenario) : scenario, settings);
  for (std::string& note : idle_settings(scenario)) scenario.notes.push_back(std::move(note));
  if (const auto fault = launch_fault(scenario))
    scenario.notes.push_back(*fault + "; this is what it would do if it could");
  scenario.defaults = defaults_relied_on(scenario, settings);
  for (const Key& key : scenario_keys()) {
    const Setting* setting = settings.find(key.path);
    if (setting != nullptr && setting->layer >= Layer::scenario_file) scenario.stated.insert(key.path);
  }
  return scenario;
}

}  // namespace

Scenario load_scenario(const std::string& source, const std::vector<std::string>& overrides) {
  return resolve(read_source(source), overrides);
}

Scenario load_scenario(const std::vector<std::string>& sources, const std::vector<std::string>& overrides) {
  if (sources.size() > 1) refuse("merging several files is not built yet");
  return load_scenario(sources.empty() ? "" : sources.front(), overrides);
}

Scenario load_for_search(const std::vector<std::string>& sources, const std::vector<std::string>& overrides) {
  return resolve(read_source(sources.empty() ? "" : sources.front()), overrides, true);
}

Cluster load_cluster(const std::string& source, const std::vector<std::string>& overrides) {
  const Source written = read_source(source);
  const Settings settings = settings_of(written, overrides);
  for (const std::string& assignment : overrides) {
    if (boost::istarts_with(boost::trim_copy(assignment), "cluster")) continue;
    refuse("--set {}: only the keys of cluster have an effect here", printable(assignment));
  }
  Cluster cluster = apply_keys(settings, written.document, "cluster.").cluster;
  check_cluster(cluster, settings);
  return cluster;
}

Scenario parse_scenario(const std::string& text, const std::vector<std::string>& overrides) {
  return resolve({parse_document(text, "scenario")}, overrides);
}

void validate(const Scenario& scenario) {
  Scenario scratch = scenario;
  for (const Key& key : scenario_keys()) {
    const std::string value = key.field.round_trips ? key.field.show(scenario) : "";
    if (value.empty()) continue;
    key.set(scratch, {{.kind = Value::Kind::scalar, .scalar = value, .path = key.path, .origin = "scenario"}});
  }
  check_rules(scenario, {});
}

}  // namespace shardlab
