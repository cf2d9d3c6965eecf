#include "training/checkpoint/checkpoint_export.h"

#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "core/errors.h"
#include "io/document.h"
#include "program/state.h"
#include "training/checkpoint/card_files.h"
#include "training/checkpoint/hugging_face_config.h"
#include "training/checkpoint/hugging_face_weights.h"
#include "training/checkpoint/run_folder.h"

namespace shardlab {
namespace {

namespace fs = std::filesystem;
using namespace checkpoint;

struct Found {
  fs::path folder;
  Manifest manifest;
  WholeState state;
};

Found newest_sound(const fs::path& source, std::vector<std::string>& damage) {
  const std::string shown = printable(source.string());
  if (!fs::is_directory(source)) refuse("{} is not a directory; name a run's checkpoint.dir, or a step in it", shown);
  std::vector<fs::path> folders;
  for (const int step : saved_steps(source)) folders.push_back(step_folder(source, step));
  if (is_checkpoint(source)) folders = {source};
  if (folders.empty()) refuse("{} holds no checkpoint; name a run's checkpoint.dir, or a step in it", shown);
  for (const fs::path& folder : folders) {
    try {
      const Manifest manifest = read_manifest(folder);
      require_sound_layout(folder, manifest);
      WholeState state = read_state(folder, manifest, needs_everything);
      return {folder, manifest, std::move(state)};
    } catch (const Damaged& error) {
      damage.push_back(fmt::format("checkpoint {} is damaged: {}", printable(folder.string()), error.what()));
    }
  }
  refuse("nothing sound to export: {}", fmt::join(damage, "; "));
}

void require_free(const fs::path& out) {
  const std::string shown = printable(out.string());
  if (out.empty() || (fs::exists(out) && !fs::is_directory(out)))
    refuse("'{}' is not a directory; name a new one", shown);
  for (fs::path above = fs::weakly_canonical(fs::absolute(out)); above.has_relative_path();
       above = above.parent_path()) {
    if (is_checkpoint(above)) refuse("{} is inside a checkpoint, which a run may remove; choose another place", shown);
  }
  if (fs::exists(out / "config.json") || fs::exists(out / "adapter_config.json") || holds_safetensors(out)) {
    refuse("{} already holds a model, and export overwrites nothing; name a new directory", shown);
  }
}

void write_json(const fs::path& path, const nlohmann::json& config) {
  write_durably(path, config.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

/// `write` fills a draft folder with `names`. They end with the config, so that an export that was cut short is never
/// taken for a model.
void publish(const fs::path& out, const Names& names, const std::function<void(const fs::path&)>& write) {
  fs::create_directories(out);
  const fs::path draft = unique_path(out, ".shardlab-partial-");
  try {
    fs::create_directory(draft);
    write(draft);
    for (const std::string& name : names) fs::rename(draft / name, out / name);
    fs::remove(draft);
    sync_folder(out);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    throw;
  }
}

void write_model(const fs::path& folder, const HuggingFaceConfig& config, const ModelShape& model, WholeState state) {
  write_hugging_face_weights(folder / "model.safetensors", model, TensorNames(*config.family, model), std::move(state));
  write_json(folder / "config.json", config.json);
}

/// An adapter has the names of the folder that it adapts: the pretrained one, or the one that is written beside it.
TensorNames names_for_peft(const Manifest& manifest, const HuggingFaceConfig& config) {
  return TensorNames(manifest.base && !manifest.base->folder.empty() ? family_of(manifest.trained) : *config.family,
                     manifest.trained);
}

/// Seeded weights are in no folder, so they go beside the adapter.
void publish_adapter(const fs::path& out, const HuggingFaceConfig& model_config, const Found& found, Names& notes) {
  const Manifest& manifest = found.manifest;
  if (!manifest.base) refuse("the checkpoint has adapters, and does not say which model they adapt");
  const BaseModel& base = *manifest.base;
  const bool is_seeded = base.folder.empty();
  const std::string base_folder = is_seeded ? fs::weakly_canonical(fs::absolute(out) / "base").string() : base.folder;
  Names names = {"adapter_model.safetensors", "adapter_config.json"};
  if (is_seeded) {
    if (fs::exists(out / "base")) {
      refuse("{} exists, and export overwrites nothing; name a new directory", printable((out / "base").string()));
    }
    names.insert(names.begin(), "base");
    notes.push_back(fmt::format("the adapter fits only the seeded model in {}", printable(base_folder)));
  }
  publish(out, names, [&](const fs::path& draft) {
    if (is_seeded) {
      WholeState seeded;
      fill_from_base(base, manifest.trained, seeded);
      fs::create_directory(draft / "base");
      write_model(draft / "base", model_config, manifest.trained, std::move(seeded));
      sync_folder(draft / "base");
    }
    const TensorNames tensor_names = names_for_peft(manifest, model_config);
    write_peft_weights(draft / "adapter_model.safetensors", manifest.trained, tensor_names, *manifest.lora,
                       found.state);
    write_json(draft / "adapter_config.json",
               peft_config(manifest.trained, tensor_names, *manifest.lora, found.state, base_folder));
  });
}

/// False where the run's adapters can be exported as they are.
bool make_whole_model(Found& found, const HuggingFaceConfig& config, Names& notes) {
  const Manifest& manifest = found.manifest;
  const std::string obstacle =
      manifest.lora ? obstacle_to_peft(manifest.trained, names_for_peft(manifest, config), *manifest.lora, found.state)
                    : "";
  if (manifest.lora && obstacle.empty()) return false;
  if (manifest.base) fill_from_base(*manifest.base, manifest.trained, found.state);
  if (manifest.lora) {
    merge_adapters(manifest.trained, *manifest.lora, found.state);
    notes.push_back(fmt::format("this is the whole model, with any adapters merged in, since {}", obstacle));
  }
  return true;
}

void make_reward_model(nlohmann::json& config) {
  const std::string name = config.at("architectures").at(0);
  const std::size_t family_end = std::min(name.find("ForCausalLM"), name.find("LMHeadModel"));
  if (family_end == std::string::npos) refuse("transformers has no reward model of the class {}", name);
  config["architectures"] = {name.substr(0, family_end) + "ForSequenceClassification"};
  config["num_labels"] = 1;
}

ExportedModel export_newest(const fs::path& source, const fs::path& out) {
  require_free(out);
  Names notes;
  Found found = newest_sound(source, notes);
  const Manifest& manifest = found.manifest;
  if (manifest.trained.vision) notes.emplace_back("this model's tower saw generated patches, and no images");
  HuggingFaceConfig config = hugging_face_config(manifest.trained, manifest.trained_seq);
  if (manifest.miniature) config.json["shardlab_miniature_of"] = manifest.trained.name;
  std::erase_if(found.state.parameters, [](const auto& entry) { return entry.first.ends_with(kFp8History); });
  if (found.state.parameters.contains(kScoreWeight)) make_reward_model(config.json);
  const bool is_whole = make_whole_model(found, config, notes);
  int64_t parameters = 0;
  int64_t non_finite = 0;
  for (const auto& [name, parameter] : found.state.parameters) {
    parameters += std::ssize(parameter.weights);
    non_finite += std::ranges::count_if(parameter.weights, [](float weight) { return !std::isfinite(weight); });
  }
  if (non_finite > 0) notes.push_back(fmt::format("{} of the weights are not finite", non_finite));
  if (is_whole) {
    publish(out, {"model.safetensors", "config.json"},
            [&](const fs::path& draft) { write_model(draft, config, manifest.trained, std::move(found.state)); });
  } else {
    publish_adapter(out, config, found, notes);
  }
  return {.checkpoint = found.folder,
          .step = manifest.progress.step,
          .model = manifest.trained.name,
          .model_type = config.json.at("model_type"),
          .parameters = parameters,
          .is_miniature = manifest.miniature.has_value(),
          .is_adapter = !is_whole,
          .notes = notes};
}

}  // namespace

ExportedModel export_checkpoint(const fs::path& source, const fs::path& out) {
  try {
    return export_newest(source, out);
  } catch (const fs::filesystem_error& error) {
    throw std::runtime_error(fmt::format("cannot export to {}: {}: {}", printable(out.string()),
                                         printable(error.path1().string()), error.code().message()));
  }
}

}  // namespace shardlab
