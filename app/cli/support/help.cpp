#include "app/cli/support/help.h"

#include <fmt/core.h>

#include "app/cli/support/arguments.h"
#include "app/report/text/layout.h"

namespace shardlab::cli {

std::string overview_help(const std::vector<Command>& commands) {
  std::vector<report::Row> summaries;
  std::string examples;
  for (const Command& command : commands) {
    summaries.push_back({command.name, command.summary});
    examples += "  " + command.examples.front() + "\n";
  }
  std::string statuses;
  for (std::size_t status = 0; status < kExitMeanings.size(); ++status)
    statuses += fmt::format("  {}  {}\n", status, kExitMeanings.at(status));
  return fmt::format(R"(shardlab emulates distributed training of large models on Huawei Ascend and other cards.

Usage: shardlab COMMAND [OPTIONS]
       shardlab COMMAND --help
       shardlab --version

Commands:
{}
Examples:
{}
Exit status:
{})",
                     report::table(summaries, "ll"), examples, statuses);
}

std::string command_help(const Command& command) {
  std::string text =
      fmt::format("Usage: shardlab {} [{}] [OPTIONS]\n\n{}.\n", command.name, command.operand, command.summary);
  if (!command.operand_help.empty()) text += command.operand_help + "\n";
  text += "\n" + options_help(command) + "\nExamples:\n";
  for (const std::string& example : command.examples) text += "  " + example + "\n";
  return text;
}

std::string version_line() { return "shardlab " SHARDLAB_VERSION "\n"; }

}  // namespace shardlab::cli
