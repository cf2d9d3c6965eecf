// The config.json of a vision-language model, as a language model's config and a tower.
#pragma once

#include "model/hugging_face.h"

namespace shardlab {

/// The values of `model_type`.
Names vision_language_types();

/// What the config would be if the model had no tower.
Value language_config_of(const Value& config, Names& notes);

/// Adds the keys of `model.vision` to those of the language model.
void add_tower(const Value& config, TranslatedConfig& source);

}  // namespace shardlab
