// The settings of accelerate's launcher and of PyTorch's FSDP, as claims. They follow accelerate 1.16.
#pragma once

#include "scenario/loading/claims.h"

namespace shardlab::frameworks {

bool is_accelerate(const Value& document);

/// `settings` are a config's entries or the launcher's options; a later one replaces an earlier one.
void read_accelerate(const std::vector<Value>& settings, Claims& claims);

/// `mode` has the Trainer's words, such as "full_shard offload". A setting's name may start with "fsdp_".
void read_fsdp(const Value& mode, const std::vector<Value>& settings, Claims& claims);

}  // namespace shardlab::frameworks
