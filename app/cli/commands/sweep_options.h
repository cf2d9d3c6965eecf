// The options that hccl_test and nccl-tests have in common.
#pragma once

#include "app/cli/support/command.h"
#include "app/cli/sweep/sweep.h"

namespace shardlab::cli {

std::vector<Option> sweep_options();

/// Throws InputError.
Sweep read_sweep(const Arguments& arguments);

}  // namespace shardlab::cli
