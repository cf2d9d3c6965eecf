#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "collectives/processes.h"

namespace shardlab::cli {

enum class ExitStatus : std::uint8_t { answered = 0, our_fault = 1, bad_input = 2, job_failed = 3 };

struct Arguments {
  std::optional<std::string> operand;
  std::vector<std::string> overrides;  ///< "key=value" from --set and the key flags, in the order given
  std::set<std::string> switches;
};

struct Switch {
  const char* name;
  const char* help;
};

struct Command {
  std::string name;
  std::string summary;
  std::string operand;  ///< its name in the usage line
  std::vector<std::string> examples;
  std::vector<Switch> switches;  ///< besides --json and --help
  bool takes_scenario = false;
  bool spans_processes = false;  ///< otherwise it starts no MPI, and under mpirun only rank 0 runs it
  ExitStatus (*execute)(const Arguments& arguments, Processes& processes) = nullptr;
};

Command estimate_command();
Command list_command();
Command run_command();

}  // namespace shardlab::cli
