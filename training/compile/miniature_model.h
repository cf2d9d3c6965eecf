// The model of a miniature: narrow, but with every block and every kind of layer that the full one has.
#pragma once

#include "training/compile/miniature.h"

namespace shardlab {

inline constexpr int64_t kMiniatureHeads = 8;

/// The fewest layers that can have them all.
int64_t kinds_of_layer(const ModelShape& model);

/// `seq` is the full job's.
ModelShape miniature_model(ModelShape model, int64_t seq, const MiniatureSize& size);

}  // namespace shardlab
