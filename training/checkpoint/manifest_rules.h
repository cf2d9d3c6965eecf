// A checksum shows that a manifest is as it was written, and not that its writer was right.
#pragma once

#include "training/checkpoint/manifest.h"

namespace shardlab::checkpoint {

/// Throws Damaged for a figure that no run writes, such as a shard that leaves its parameter.
void require_sound_figures(const Manifest& manifest);

/// Throws Damaged unless each element of each parameter is in exactly one shard. It takes memory by the files' stated
/// sizes, so those must have been verified.
void require_whole_parameters(const Manifest& manifest);

}  // namespace shardlab::checkpoint
