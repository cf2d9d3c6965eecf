#include "scenario/keys/written.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/shipped.h"
#include "io/document_edit.h"
#include "scenario/files/model_names.h"
#include "scenario/files/model_source.h"
#include "scenario/files/preset_file.h"
#include "scenario/keys/lengths_file.h"

namespace shardlab {
namespace {

using emitting::dumped;
using emitting::Json;

Json typed(const Value& value) {
  if (value.kind == Value::Kind::scalar) {
    const Json parsed = Json::parse(value.scalar, nullptr, false);
    return parsed.is_number() || parsed.is_boolean() ? parsed : Json(value.scalar);
  }
  Json json = value.kind == Value::Kind::list ? Json::array() : Json::object();
  for (const Value& child : value.children) (json.is_array() ? json.emplace_back() : json[child.key]) = typed(child);
  return json;
}

std::string path_of(const Setting& setting) {
  return dumped(std::filesystem::absolute(setting.file()).lexically_normal().string());
}

/// The values that a scenario does not keep as they were given.
std::string json_as_given(KeyName key, const Setting& setting) {
  if (key == "model.from") {
    const auto preset = find_model_preset(setting);
    std::error_code error;
    const auto cached = std::filesystem::exists(setting.file(), error) ? std::nullopt : cached_model(setting.text());
    if (!preset) return cached ? dumped(cached->string()) : path_of(setting);
    return dumped(is_hub_name(setting.text()) ? setting.text() : preset_named(setting).name);
  }
  if (key == "cluster.card" || key == "plan.framework") {
    const std::string name = key == "cluster.card" ? card_named(setting) : setting.text();
    return find_shipped(key == "cluster.card" ? "cards" : "frameworks", name) ? dumped(name) : path_of(setting);
  }
  if (KeyPatterns("train.data train.lora.from checkpoint.dir").contains(key)) return path_of(setting);
  if (key == "train.lengths" && names_lengths_file(setting)) return path_of(setting);
  constexpr KeyPatterns kAsTyped =
      "train.lengths load.storage cluster.host_memory cluster.hbm cluster.network_per_node precision.grad_dtype "
      "checkpoint.storage faults pitfalls recovery.restart recovery.timeout strategies";
  return kAsTyped.contains(key) ? dumped(typed(setting)) : "";
}

}  // namespace

std::string json_of(const Key& key, const Scenario& scenario) {
  const std::string shown = key.field.show(scenario);
  if (shown.empty()) return "";
  if (key.path == "plan.framework") return dumped(Json(shown));  // a name, whatever it looks like
  return dumped(typed(shown.starts_with('[') ? parse_document(shown, key.path, key.path)
                                             : Value{.kind = Value::Kind::scalar, .scalar = shown}));
}

const WrittenKey* find_written(const Scenario& scenario, KeyName key) {
  const auto found = std::ranges::find(scenario.written, key, &WrittenKey::key);
  return found == scenario.written.end() ? nullptr : &*found;
}

bool names_file(const WrittenKey* written) { return written != nullptr && written->json.starts_with("\"/"); }

void record_written(Scenario& scenario, const Settings& settings, const KeySet& defaults) {
  // A config's shape is written out, so that the scenario stands alone. Presets and pretrained weights are named.
  const Setting* from = settings.find("model.from");
  const bool spells_model = from != nullptr && scenario.model.weights_folder.empty() && !find_model_preset(*from);
  // Any key of train.lora switches it on, and a section cannot hold both a value and keys.
  const bool spells_lora =
      std::ranges::any_of(settings.all(), [](const auto& entry) { return entry.first.starts_with("train.lora."); });
  for (const Key& key : scenario_keys()) {
    const Setting* setting = settings.find(key.path);
    if (setting == nullptr) continue;
    const bool is_shape = spells_model && setting->layer == Layer::model_file;
    if (setting->layer < Layer::imported_file && !is_shape) continue;
    const bool is_imported = (is_shape ? from : setting)->layer == Layer::imported_file;
    (is_imported ? scenario.imported : scenario.stated).insert(key.path);
    std::string json = json_as_given(key.path, *setting);
    if (json.empty()) json = json_of(key, scenario);
    if (json.empty() || (spells_model && setting == from) || (spells_lora && key.path == "train.lora")) continue;
    const std::string file = printable(std::filesystem::path(setting->origin).filename().string());
    const std::string place = setting->path.empty() ? file : fmt::format("{}: {}", file, printable(setting->path));
    scenario.written.push_back(
        {key.path, json,
         !is_imported ? "" : place + (defaults.contains(key.path) && setting->line == 0 ? ", by default" : "")});
  }
}

}  // namespace shardlab
