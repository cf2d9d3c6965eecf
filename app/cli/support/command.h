#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collectives/transport/processes.h"
#include "core/lists.h"
#include "io/document.h"

namespace shardlab::cli {

enum class ExitStatus : std::uint8_t { answered = 0, internal_error = 1, bad_input = 2, job_failed = 3 };

inline constexpr std::array kExitMeanings = {"an answer, even \"does not fit\"", "a fault of shardlab or the host",
                                             "bad input",
                                             "the emulated job or a calibration failed, or --require-fit does not fit"};

struct Arguments {
  Names operands;
  Names overrides;  ///< "key=value" from --set and the key flags, in the order given
  std::set<std::string> switches;
  std::map<std::string, std::string> values;  ///< of the command's own options, by first name

  [[nodiscard]] bool has(const std::string& name) const { return switches.contains(name) || values.contains(name); }
  [[nodiscard]] std::string operand_or(const std::string& otherwise) const {
    return operands.empty() ? otherwise : operands[0];
  }
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  /// The same as a value that names the option when it refuses.
  [[nodiscard]] std::optional<Value> option(const std::string& name) const;
  /// Of a list option; none if it is not given. Throws InputError for one that is given with no item.
  [[nodiscard]] Names items(const std::string& name, const char* separators = ",") const;
};

struct Option {
  std::string names;       ///< "minbytes,b"
  std::string value_name;  ///< empty for a switch
  std::string help;
  const char* if_bare = nullptr;  ///< for an option whose value is a number that may be left out
  bool is_list = false;           ///< if it is repeated its items add up, where otherwise the last value wins
};

inline Option list_option(const char* names, const char* value_name, const char* help) {
  return {.names = names, .value_name = value_name, .help = help, .is_list = true};
}

/// The keys of a scenario that a command takes, by --set and by flags.
enum class Keys : std::uint8_t { none, cluster, all };

struct Command {
  std::string name;
  std::string summary;
  std::string operand;  ///< its name in the usage line, which ends in "..." if there may be several
  std::string operand_help;
  std::vector<std::string> examples;
  std::vector<Option> options;  ///< besides --json and --help
  Keys keys = Keys::none;
  bool spans_processes = false;  ///< otherwise it starts no MPI, and under mpirun only rank 0 runs it
  bool reads_logs = false;       ///< and takes "-" for one; for any other command with keys, "-" is a job's file
  ExitStatus (*execute)(const Arguments& arguments, Processes& processes) = nullptr;
  std::vector<std::string> (*operand_names)() = nullptr;  ///< for completion
};

const std::vector<Command>& all_commands();

Command calibrate_command();
Command collective_command();
Command compare_command();
Command decode_command();
Command diagnose_command();
Command drill_command();
Command estimate_command();
Command export_command();
Command generate_command();
Command import_command();
Command kernel_command();
Command lesson_command();
Command list_command();
Command plan_command();
Command program_command();
Command run_command();
Command smi_command();

// help.cpp
std::string overview_help();
std::string command_help(const Command& command);
std::string version_line();
std::string man_page();
std::string bash_completion();

}  // namespace shardlab::cli
