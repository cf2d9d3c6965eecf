#pragma once

#include "model/hugging_face.h"

namespace shardlab {

/// Adds the keys of the rotary embedding. `rules` is the `rope` section of the config's family.
void read_rope(const Value& config, const Value& rules, TranslatedConfig& result);

/// Dynamic scaling is plain RoPE up to the length that the model was trained at, and costs the same beyond.
std::string dynamic_rope_note(const Value& rope);

}  // namespace shardlab
