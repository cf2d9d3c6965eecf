// Which of a checkpoint's shards some cards load, whatever the plan that saved them.
#pragma once

#include "program/program.h"
#include "training/checkpoint/card_files.h"

namespace shardlab::checkpoint {

/// A card needs the weights that it holds, and the optimizer's slots only of the slice that it updates. Throws
/// InputError unless the checkpoint has each parameter that the program trains, in its shape.
NeedOfShard needed_by(const Program& program, const std::vector<int>& cards, const Manifest& manifest);

}  // namespace shardlab::checkpoint
