#include "training/resilience/checkpoint_export.h"

#include <fmt/format.h>

#include <cmath>

#include "core/errors.h"
#include "scenario/document.h"
#include "training/resilience/checkpoint/card_files.h"
#include "training/resilience/checkpoint/hugging_face_config.h"
#include "training/resilience/checkpoint/hugging_face_weights.h"
#include "training/resilience/checkpoint/run_folder.h"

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
      WholeState state = read_card_files(folder, manifest);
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
  if (fs::exists(out / "config.json") || holds_safetensors(out)) {
    refuse("{} already holds a model, and export overwrites nothing; name a new directory", shown);
  }
}

/// The config comes last, so an export that was cut short is never taken for a model.
void write_model(const fs::path& out, const nlohmann::json& config, Found& found) {
  fs::create_directories(out);
  const fs::path draft = unique_path(out, ".shardlab-partial-");
  try {
    fs::create_directory(draft);
    write_hugging_face_weights(draft / "model.safetensors", found.manifest.trained, std::move(found.state));
    write_durably(draft / "config.json", config.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
    for (const char* name : {"model.safetensors", "config.json"}) fs::rename(draft / name, out / name);
    fs::remove(draft);
    sync_folder(out);
  } catch (const fs::filesystem_error&) {
    std::error_code ignored;
    fs::remove_all(draft, ignored);
    throw;
  }
}

ExportedModel export_newest(const fs::path& source, const fs::path& out) {
  require_free(out);
  std::vector<std::string> notes;
  Found found = newest_sound(source, notes);
  const Manifest& manifest = found.manifest;
  nlohmann::json config = hugging_face_config(manifest.trained, manifest.trained_seq);
  if (manifest.miniature) config["shardlab_miniature_of"] = manifest.trained.name;
  int64_t parameters = 0;
  int64_t non_finite = 0;
  for (const auto& [name, parameter] : found.state.parameters) {
    parameters += std::ssize(parameter.weights);
    non_finite += std::ranges::count_if(parameter.weights, [](float weight) { return !std::isfinite(weight); });
  }
  if (non_finite > 0) notes.push_back(fmt::format("{} of the weights are not finite", non_finite));
  write_model(out, config, found);
  return {.checkpoint = found.folder,
          .step = manifest.progress.step,
          .model = manifest.trained.name,
          .model_type = config.at("model_type"),
          .parameters = parameters,
          .is_miniature = manifest.miniature.has_value(),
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
