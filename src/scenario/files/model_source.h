#pragma once

#include "core/shipped.h"
#include "scenario/keys/settings.h"

namespace shardlab {

/// What `model.from` brings: model keys, as if the user had written them in a lower layer.
struct ModelSource {
  std::string name;
  Settings settings;
  std::filesystem::path weights_folder;
  Names notes;
  std::string family;  ///< of a config.json
  bool is_quantised = false;
};

/// The preset that `from` stands for: its own name, or a hub's such as Qwen/Qwen2-72B-Instruct where no file has that
/// path. An imported file may come from another machine, so there any path that names a model will do.
std::optional<ShippedFile> find_model_preset(const Setting& from);

/// A preset, a file in a preset's format, a Hugging Face config.json, a folder with one, or a model in the cache.
ModelSource read_model_source(const Setting& from);

}  // namespace shardlab
