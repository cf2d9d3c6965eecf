#pragma once

#include "frameworks/option_job.h"

namespace shardlab::frameworks {

/// The vision tower that MindSpeed-MM's model.json describes.
void read_mm_tower(OptionJob& job);

}  // namespace shardlab::frameworks
