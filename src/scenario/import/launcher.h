// What any launch line says, whatever it trains with: the count of cards, and the settings in its environment.
#pragma once

#include "scenario/import/claims.h"
#include "scenario/import/shell_reader.h"

namespace shardlab::import {

/// The index of the first word after the Python program, which is where its own options start.
std::size_t program_arguments_start(const ShellCommand& command);

/// From torchrun, deepspeed, msrun, mpirun or srun, and the script's #SBATCH lines.
void read_launcher(const ShellCommand& command, std::string_view script, Claims& claims);

/// HCCL's buffers and the allocator's settings.
void read_environment(const ShellCommand& command, Claims& claims, Names& unmodelled);

}  // namespace shardlab::import
