#pragma once

#include <memory>

#include "app/cli/support/command.h"
#include "shardlab/text_source.h"

namespace shardlab::cli {

/// Where an operand is "-", reads standard input as a job's file, and puts that source's name in the operand's place.
/// Null otherwise. Every process calls it, since mpirun feeds only the first.
std::unique_ptr<TextSource> read_piped_job(Names& operands, Processes& processes);

}  // namespace shardlab::cli
