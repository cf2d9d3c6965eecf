#pragma once

#include "training/compile/model/unit_writer.h"

namespace shardlab {

/// Adds the units of the stem and the layers.
void write_tower(Draft& draft);

/// Turns what the tower passes on into the features of image tokens.
TensorId write_projector(const Draft& draft, UnitWriter& writer);

}  // namespace shardlab
