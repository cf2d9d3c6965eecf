// A DeepSpeed config, as claims. Defaults are those of deepspeed/runtime/config.py and zero/config.py, and "auto" is
// filled as the Hugging Face Trainer fills it.
#pragma once

#include "frameworks/claims.h"

namespace shardlab::import {

bool is_deepspeed(const Value& document);
Claims read_deepspeed(const Value& config);

/// Sorts a config's setting, or those of a section, bar the ones that have been `read`.
void sort_deepspeed_rest(const Value& setting, const std::set<const Value*>& read, Claims& claims);

/// The parameters in a layer's matrices, by which a prefetch bucket is counted in blocks.
int64_t layer_elements(const ModelShape& model);

}  // namespace shardlab::import
