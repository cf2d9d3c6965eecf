// What any launch line says, whatever it trains with: the count of cards, and the settings in its environment.
#pragma once

#include <span>

#include "frameworks/shell/reader.h"
#include "scenario/loading/claims.h"

namespace shardlab::frameworks {

/// The index of the first word after the Python program, which is where its own options start.
std::size_t program_arguments_start(const ShellCommand& command);
inline std::span<const std::string> program_arguments(const ShellCommand& command) {
  return std::span(command.words).subspan(program_arguments_start(command));
}

/// Counts the cards from torchrun, deepspeed, accelerate, msrun, mpirun or srun, and the script's #SBATCH lines.
void read_launcher(const ShellCommand& command, std::string_view script, Claims& claims);

/// As the launcher's options or the tool's variables give them, which may be as unknowns.
struct LaunchCounts {
  std::optional<Value> nodes;
  std::optional<Value> per_node;
  std::optional<Value> batch_nodes;  ///< of an #SBATCH line
};
LaunchCounts launch_counts(const ShellCommand& command, std::string_view script);

/// Counts the cards of a tool that starts its own ranks, from NNODES and NPROC_PER_NODE, or else the visible cards.
void read_launch_variables(const ShellCommand& command, Claims& claims);

/// The environment, with the assignments before the word at `end`, as in `env NAME=value torchrun`.
ScriptVariables environment_at(const ShellCommand& command, std::size_t end);

/// Nothing if the variable is not set, or is empty.
std::optional<Value> variable_of(const ShellCommand& command, const std::string& name);

/// How many cards ASCEND_RT_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES lists. It may be an unknown.
std::optional<Value> visible_cards(const ShellCommand& command);

/// Claims HCCL's buffers and the allocator's settings, and records the variables that are not modelled.
void read_environment(const ShellCommand& command, Claims& claims);

/// Records a sourced file that is not found. `owed` is what it may set that the figures depend on, if anything.
void account_for_source(const Value& file, const std::optional<std::string>& owed, Claims& claims);

}  // namespace shardlab::frameworks
