// A DeepSpeed config, as claims. Defaults are those of deepspeed/runtime/config.py and zero/config.py, and "auto" is
// filled as the Hugging Face Trainer fills it.
#pragma once

#include "frameworks/option_lists.h"

namespace shardlab::frameworks {

inline const OptionList& config_options() { return option_list("deepspeed", "config"); }
inline Names config_path(KeyName key) { return config_options().row(key).path(); }

bool is_deepspeed(const Value& document);
Claims read_deepspeed(const Value& config);

/// The parameters in the matrices of the mean layer, by which a prefetch bucket is counted in blocks.
int64_t layer_elements(const ModelShape& model);

}  // namespace shardlab::frameworks
