#include "training/checkpoint/saved_keys.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "scenario/keys/written.h"
#include "training/checkpoint/manifest.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab {
namespace {

using namespace checkpoint;
using nlohmann::json;

/// With other values the checkpoint is another run's.
constexpr std::array<std::string_view, 3> kRequired = {"train.seq", "train.global_batch", "train.seed"};
/// The plan and the cluster are free to change, so they are not among them.
constexpr KeyPatterns kKept =
    "precision.* train.balance_loss train.mtp_loss train.router_bias_rate plan.framework train.steps train.lr "
    "train.warmup_steps train.lr_schedule train.betas train.eps train.clip train.weight_decay checkpoint.every "
    "checkpoint.keep train.objective train.dpo_* train.simpo_gamma train.optimizer train.muon_* train.*_dropout "
    "train.lora.dropout";

bool is_required(const Key& key) { return std::ranges::count(kRequired, key.path) > 0; }
bool is_kept(const Key& key) { return kKept.contains(key.path); }

json value_of(const std::string& key, const Scenario& scenario) {
  // A profile may be a file, and then its name does not find it.
  const auto written = std::ranges::find(scenario.written, key, &WrittenKey::key);
  if (key == "plan.framework" && written != scenario.written.end()) return json::parse(written->json);
  const std::string text = json_of(*std::ranges::find(scenario_keys(), key, &Key::path), scenario);
  return text.empty() ? json() : json::parse(text);
}

/// A directory that fails to answer must not pass for an empty one, or the run would go on with default values.
std::vector<int> steps_in(const std::filesystem::path& dir) {
  try {
    // The store reports a path that is no directory.
    return std::filesystem::is_directory(dir) ? saved_steps(dir) : std::vector<int>();
  } catch (const std::filesystem::filesystem_error& error) {
    refuse("checkpoint.dir {} cannot be used: {}", printable(dir.string()), error.code().message());
  }
}

std::optional<Manifest> newest_manifest(const std::filesystem::path& dir) {
  for (const int step : steps_in(dir)) {
    try {
      return read_manifest(step_folder(dir, step));
    } catch (const Damaged&) {
      continue;
    }
  }
  return std::nullopt;
}

json saved_values(const Manifest& manifest) {
  // A manifest with no `keys` is from when a job that named no framework ran under the ideal one, with no dropout.
  json values = manifest.keys;
  if (values.is_null()) {
    values = {{"plan.framework", "generic"}, {"precision.master", true}};
    for (const KeyName key : KeyPatterns("train.*_dropout train.lora.dropout").keys()) values[std::string(key)] = 0;
  }
  values.update(manifest.settings);
  values.update(manifest.run);
  // A run that reached its end is resumed to go further.
  if (values.value("train.steps", json()) == manifest.progress.step) values.erase("train.steps");
  return values;
}

/// A scaler's figures are its rule's, so they do not follow the user to another rule.
bool is_of_another_scaler(const Key& key, const json& saved, const Scenario& scenario) {
  const std::string rule = "precision.loss_scale.rule";
  return key.path.starts_with("precision.loss_scale.") && key.path != rule &&
         saved.value(rule, json()) != value_of(rule, scenario);
}

}  // namespace

bool is_left_unset(const Scenario& scenario, const std::string& key) {
  if (key == "plan.framework" && !scenario.framework.is_named) return true;
  const auto gives_it = [&](const std::string& given) { return given == key || given.starts_with(key + "."); };
  return std::ranges::none_of(scenario.stated, gives_it) && std::ranges::none_of(scenario.imported, gives_it);
}

json keys_to_save(const Scenario& scenario) {
  json keys = json::object();
  for (const Key& key : scenario_keys()) {
    if (is_kept(key) && key.applies_to(scenario)) keys[key.path] = value_of(key.path, scenario);
  }
  // One that was chosen for the plan is chosen again for the next.
  if (!scenario.framework.is_named) keys.erase("plan.framework");
  return keys;
}

Names overrides_to_resume(const Scenario& scenario, const std::function<Scenario(const Names&)>& load_with) {
  const std::optional<Manifest> manifest = newest_manifest(scenario.checkpoint.dir);
  if (!manifest) return {};
  const json saved = saved_values(*manifest);
  Names overrides;
  Scenario now = scenario;
  // In the table's order, since a key's default may follow from those before it.
  for (const Key& key : scenario_keys()) {
    if (!(is_required(key) || is_kept(key)) || !saved.contains(key.path)) continue;
    if (!is_left_unset(scenario, key.path) || !key.applies_to(now) || is_of_another_scaler(key, saved, now)) continue;
    if (key.path.starts_with("train.lora.") && !now.train.lora) continue;
    const json& value = saved.at(key.path);
    if (value == value_of(key.path, now)) continue;
    overrides.push_back(fmt::format("{}={}", key.path, value.is_string() ? value.get<std::string>() : value.dump()));
    try {
      now = load_with(overrides);
    } catch (const InputError&) {
      if (is_required(key)) throw;
      // The user has changed what it depends on, as by moving a bf16 run to a card that has none.
      overrides.pop_back();
    }
  }
  return overrides;
}

}  // namespace shardlab
