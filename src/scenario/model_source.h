#pragma once

#include "scenario/settings.h"

namespace shardlab {

/// What `model.from` brings: model keys, as if the user had written them in a lower layer.
struct ModelSource {
  std::string name;
  Settings settings;
  std::filesystem::path weights_folder;
  Names notes;
};

/// A preset, a file in a preset's format, a Hugging Face config.json, or a folder with one.
ModelSource read_model_source(const Setting& from);

}  // namespace shardlab
