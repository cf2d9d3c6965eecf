// What any launch line says, whatever it trains with: the count of cards, and the settings in its environment.
#pragma once

#include "frameworks/claims.h"
#include "frameworks/shell/reader.h"

namespace shardlab::import {

/// The index of the first word after the Python program, which is where its own options start.
std::size_t program_arguments_start(const ShellCommand& command);

/// From torchrun, deepspeed, accelerate, msrun, mpirun or srun, and the script's #SBATCH lines.
void read_launcher(const ShellCommand& command, std::string_view script, Claims& claims);

/// For a tool that starts its own ranks: from NNODES and NPROC_PER_NODE, or else the visible cards.
void read_launch_variables(const ShellCommand& command, Claims& claims);

/// Nothing if the variable is not set, or is empty.
std::optional<Value> variable_of(const ShellCommand& command, const std::string& name);

/// How many cards ASCEND_RT_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES lists. It may be an unknown.
std::optional<Value> visible_cards(const ShellCommand& command);

/// HCCL's buffers and the allocator's settings. Other variables of the libraries and the tools are sorted by their
/// kind.
void read_environment(const ShellCommand& command, Claims& claims);

}  // namespace shardlab::import
