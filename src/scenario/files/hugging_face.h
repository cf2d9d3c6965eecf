#pragma once

#include "scenario/files/model_source.h"

namespace shardlab {

/// The model keys that a config.json means to transformers. Refuses whatever changes the arithmetic and is not
/// modelled.
ModelSource translate_hugging_face(const Value& config);

}  // namespace shardlab
