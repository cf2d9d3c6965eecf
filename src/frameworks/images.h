// What jobs say of their vision tower and of a sample's images.
#pragma once

#include "scenario/loading/claims.h"

namespace shardlab::frameworks {

/// Puts the tower of that name in configs/rules/names.yaml before the job's language model.
void claim_tower(const std::string& name, const Value& source, Claims& claims);

/// While their lengths are unknown, samples are taken at their largest, with as many tiles as `tiles_of` gives and as
/// fit in train.seq. Otherwise a sample may be too short for them, and the setting is left out.
void claim_tiles(const Value& source, std::function<int64_t(const VisionShape&)> tiles_of, Claims& claims);
/// For a limit on the pixels of a sample's one image.
void claim_pixels(const Value& most_pixels, Claims& claims);

}  // namespace shardlab::frameworks
