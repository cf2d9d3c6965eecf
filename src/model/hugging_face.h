#pragma once

#include <map>

#include "io/document.h"

namespace shardlab {

/// What a config.json means to transformers, in our terms.
struct TranslatedConfig {
  std::string family;
  std::map<std::string, Value> keys;  ///< of `model`, such as "vision.layers"
  Names notes;
};

/// Refuses whatever changes the arithmetic and is not modelled.
TranslatedConfig translate_hugging_face(const Value& config);

}  // namespace shardlab
