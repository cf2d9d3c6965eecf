#pragma once

#include <functional>

#include "collectives/transport/processes.h"

namespace shardlab::checkpoint {

/// Runs `work` in every process and returns the answers by rank. If it throws in any, all throw the error of the lowest
/// such rank: Damaged and InputError as they are, and a file system's as a runtime_error that begins with `context`.
std::vector<std::string> together(Processes& processes, const std::string& context,
                                  const std::function<std::string()>& work);

}  // namespace shardlab::checkpoint
