#include "scenario/load.h"

#include <algorithm>

#include "core/errors.h"
#include "core/shipped.h"
#include "scenario/keys.h"
#include "scenario/model_source.h"
#include "scenario/planned_keys.h"
#include "scenario/rules.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;

bool is_model_key(const Key& key) { return key.path.starts_with("model."); }

/// Applies the rows of the table that start with `prefix`.
Scenario apply_keys(const Settings& settings, const Value& document, std::string_view prefix = "") {
  Scenario scenario;
  for (const Key& key : scenario_keys()) {
    if (!key.path.starts_with(prefix)) continue;
    if (const Setting* setting = settings.find(key.path)) {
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
    if (settings.find(key.path) != nullptr || !key.applies_to(scenario)) continue;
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
    const bool keeps_shapes =
        key.path.starts_with("model.rope_") || key.path == "model.window" || key.path == "model.norm_eps";
    if (source.weights_folder.empty() || keeps_shapes) continue;
    setting->reject(fmt::format(
        "the pretrained weights were made with {}; remove this key, or set model.from to {} for seeded weights",
        key.field.show(original), printable((source.weights_folder / "config.json").string())));
  }
  return changed;
}

Scenario resolve(const Value& document, const fs::path& folder, const std::string& name, const Names& overrides) {
  if (const Value* type = document.find("model_type")) {
    type->reject("this is a model's config and not a scenario; name it in one as `model: FILE`, or pass --model FILE");
  }
  Settings settings;
  settings.add("", document, Layer::scenario_file, folder);
  for (const std::string& assignment : overrides) settings.add_override(assignment);

  const Setting* from = settings.find("model.from");
  const ModelSource source = from == nullptr ? ModelSource{.name = "custom"} : read_model_source(*from);
  settings.fall_back_on(source.settings);
  refuse_planned_keys(settings);

  Scenario scenario = apply_keys(settings, document);
  const bool changed = from != nullptr && check_model_changes(scenario, settings, source, document);
  scenario.model.name = source.name + (changed ? " (changed)" : "");
  scenario.model.weights_folder = source.weights_folder;
  scenario.name = name.empty() ? scenario.model.name : name;
  scenario.notes.insert(scenario.notes.begin(), source.notes.begin(), source.notes.end());
  scenario.defaults = defaults_relied_on(scenario, settings);
  check_rules(scenario, settings);
  return scenario;
}

}  // namespace

Scenario load_scenario(const std::string& source, const std::vector<std::string>& overrides) {
  if (source.empty()) return parse_scenario("", overrides);
  const fs::path file(source);
  std::error_code error;
  const auto shipped = find_shipped("scenarios", source);
  if (shipped && !fs::is_regular_file(file, error)) {
    const fs::path path(shipped->path);
    return resolve(parse_document(shipped->text, path), {}, path.stem(), overrides);
  }
  if (fs::exists(file, error)) return resolve(read_document(file), file.parent_path(), file.stem(), overrides);
  if (find_shipped("models", source)) refuse("{0} is a model and not a scenario; pass --model {0}", source);
  const Names names = shipped_names("scenarios");
  refuse("{}: there is no such file or shipped scenario; {}expected a YAML or JSON file, {}", printable(source),
         did_you_mean(source, names), one_of(names));
}

Scenario parse_scenario(const std::string& text, const std::vector<std::string>& overrides) {
  return resolve(parse_document(text, "scenario"), {}, "", overrides);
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
