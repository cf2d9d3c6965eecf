#pragma once

#include <string>

#include "shardlab/results.h"

namespace shardlab::report {

/// Where the allocation failed, what fills the card, and what to change.
std::string out_of_memory_text(const OutOfMemory& failure);
/// The same without the remedies.
std::string memory_failure_text(const OutOfMemory& failure);

}  // namespace shardlab::report
