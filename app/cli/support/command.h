#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collectives/transport/processes.h"

namespace shardlab::cli {

enum class ExitStatus : std::uint8_t { answered = 0, our_fault = 1, bad_input = 2, job_failed = 3 };

inline constexpr std::array kExitMeanings = {"an answer, even \"does not fit\"", "a fault of shardlab or the host",
                                             "bad input", "the emulated job failed, or --require-fit does not fit"};

struct Arguments {
  std::optional<std::string> operand;
  std::vector<std::string> operands;   ///< in its place, where the usage line has "FILE..."
  std::vector<std::string> overrides;  ///< "key=value" from --set and the key flags, in the order given
  std::set<std::string> switches;
  std::map<std::string, std::string> values;  ///< of the command's own options, by first name
};

struct Switch {
  const char* name;
  const char* help;
};

struct Option {
  const char* names;  ///< "minbytes,b"
  const char* value_name;
  const char* help;
  const char* if_bare = nullptr;  ///< for an option whose value is a number that may be left out
  bool is_list = false;           ///< if it is repeated its items add up, where otherwise the last value wins
};

constexpr Option list_option(const char* names, const char* value_name, const char* help) {
  return {.names = names, .value_name = value_name, .help = help, .is_list = true};
}

/// The keys of a scenario that a command takes, by --set and by flags.
enum class Keys : std::uint8_t { none, cluster, all };

struct Command {
  std::string name;
  std::string summary;
  std::string operand;  ///< its name in the usage line
  std::string operand_help;
  std::vector<std::string> examples;
  std::vector<Switch> switches;  ///< besides --json and --help
  std::vector<Option> options;
  Keys keys = Keys::none;
  bool spans_processes = false;  ///< otherwise it starts no MPI, and under mpirun only rank 0 runs it
  ExitStatus (*execute)(const Arguments& arguments, Processes& processes) = nullptr;
  std::vector<std::string> (*operand_names)() = nullptr;  ///< for completion
};

const std::vector<Command>& all_commands();

Command calibrate_command();
Command collective_command();
Command drill_command();
Command estimate_command();
Command export_command();
Command generate_command();
Command import_command();
Command kernel_command();
Command lesson_command();
Command list_command();
Command plan_command();
Command run_command();
Command smi_command();

}  // namespace shardlab::cli
