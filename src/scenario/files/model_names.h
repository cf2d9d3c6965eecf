// What the name or the path of a model says, where its files are not at hand.
#pragma once

#include <optional>

#include "scenario/keys/settings.h"

namespace shardlab {

/// NAME or OWNER/NAME.
bool is_hub_name(const std::string& text);

/// The last part of the path, or the model's name if the path is in the Hugging Face cache.
std::string model_name_in(const std::filesystem::path& path);
/// That name in lower case, without the words that tell one set of weights of a shape from another.
std::string plain_model_name(const std::string& path);
/// Takes the words that say how the weights are quantised off the end of a name, and gives their format.
std::string take_format(std::string& name);

struct NamedPreset {
  std::string preset;  ///< which need not exist
  Value keys;          ///< those in which the model differs from it
  std::string name;    ///< a hub's name for the same model, with no owner
};

/// A path in an imported file may also name its model at the start of any of its parts, as a run's folder does.
NamedPreset preset_named(const Setting& from);

/// The folder in which Hugging Face's or ModelScope's client has saved OWNER/NAME.
std::optional<std::filesystem::path> cached_model(const std::string& hub_name);

}  // namespace shardlab
