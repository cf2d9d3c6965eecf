// The vocabulary of a Megatron script, which leaves it to its tokenizer.
#pragma once

#include <optional>

#include "scenario/keys/settings.h"
#include "scenario/scenario.h"

namespace shardlab {

struct Vocabulary {
  int64_t tokens = 0;
  std::string source;  ///< follows "taken from"
};

/// From a tokenizer.json or a folder with one, from a config.json, or from the preset that the path names.
std::optional<Vocabulary> tokenizers_vocabulary(const Setting& path);

/// That of the presets whose layers have this shape, if they agree on it.
std::optional<Vocabulary> vocabulary_of_shape(const ModelShape& shape);

}  // namespace shardlab
