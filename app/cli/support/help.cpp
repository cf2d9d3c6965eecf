// --help, the man page and shell completion: the frames in configs/help/, filled from the descriptions of the commands.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "app/cli/support/arguments.h"
#include "app/report/text/layout.h"
#include "core/errors.h"
#include "core/shipped.h"
#include "scenario/keys/keys.h"

namespace shardlab::cli {
namespace {

/// A frame of configs/help/, with its {names} filled in.
std::string filled(const std::string& frame, const auto&... fields) {
  const auto file = std::ranges::find(shipped_files(), "help/" + frame, &ShippedFile::path);
  ensure(file != shipped_files().end(), "configs/help/{} was not built in", frame);
  return fmt::format(fmt::runtime(file->text), fields...);
}

/// One line of roff that is never taken for a request.
std::string roff(std::string text) {
  boost::replace_all(text, "\\", "\\e");
  boost::replace_all(text, "-", "\\-");
  boost::replace_all(text, "'", "\\(aq");
  boost::replace_all(text, "`", "\\(ga");
  boost::replace_all(text, "\n", " ");
  return "\\&" + text + "\n";
}

Names spellings_of(const Option& option) {
  Names spellings = split(option.names, ",");
  spellings.erase(std::unique(spellings.begin(), spellings.end()), spellings.end());  // "m,m" has one
  for (std::string& name : spellings) name.insert(0, name.size() == 1 ? "-" : "--");
  return spellings;
}

std::string man_options(const std::vector<Option>& options) {
  std::string text;
  for (const Option& option : options) {
    text += ".TP\n.B " +
            roff(boost::join(spellings_of(option), ", ") + (option.value_name.empty() ? "" : " " + option.value_name)) +
            roff(option.help);
  }
  return text;
}

Names words_after(const KeyFlag& flag) {
  const std::map<std::string, const char*> folders = {
      {"model.from", "models"}, {"cluster.card", "cards"}, {"plan.framework", "frameworks"}};
  if (folders.contains(flag.key)) return shipped_names(folders.at(flag.key));
  const std::optional<KeyName> key = KeyName::parse(flag.key);  // --ignore sets none
  return key && key_at(*key).field.domain ? key_at(*key).field.domain->names : Names();
}

}  // namespace

std::string overview_help() {
  std::vector<report::Row> summaries;
  std::string examples;
  for (const Command& command : all_commands()) {
    summaries.push_back({command.name, command.summary});
    examples += "  " + command.examples.front() + "\n";
  }
  std::vector<report::Row> statuses;
  statuses.reserve(kExitMeanings.size());
  for (const char* meaning : kExitMeanings) statuses.push_back({std::to_string(statuses.size()), meaning});
  return filled("overview.txt", fmt::arg("commands", report::table(summaries, "ll")), fmt::arg("examples", examples),
                fmt::arg("statuses", boost::trim_right_copy(report::table(statuses, "ll"))));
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

std::string man_page() {
  std::string page;
  for (const Command& command : all_commands()) {
    page += ".SS " + roff(fmt::format("shardlab {} [{}]", command.name, command.operand)) +
            roff(command.summary + ". " + command.operand_help);
    if (command.keys != Keys::none)
      page += command.keys == Keys::all ? "It takes the scenario options below.\n"
                                        : "It takes the scenario options that describe the cluster.\n";
    page += man_options(command.options) + ".PP\n.EX\n";
    for (const std::string& example : command.examples) page += roff(example);
    page += ".EE\n";
  }
  std::string statuses;
  for (std::size_t status = 0; status < kExitMeanings.size(); ++status)
    statuses += fmt::format(".TP\n.B {}\n{}", status, roff(kExitMeanings.at(status)));
  return filled("man.txt", fmt::arg("version", boost::trim_copy(version_line())), fmt::arg("commands", page),
                fmt::arg("key_options", man_options(key_options(Keys::all))),
                fmt::arg("common_options", man_options(common_options())), fmt::arg("statuses", statuses));
}

std::string bash_completion() {
  Names names = {"--help", "--version"};
  std::string by_command;
  for (const Command& command : all_commands()) {
    names.push_back(command.name);
    Names flags;
    Names valued;
    for (const Option& option : options_of(command)) {
      std::ranges::copy(spellings_of(option), std::back_inserter(option.value_name.empty() ? flags : valued));
    }
    const Names operands = command.operand_names                     ? command.operand_names()
                           : command.operand.starts_with("SCENARIO") ? shipped_names("scenarios")
                                                                     : Names();
    by_command += fmt::format("    {}) flags='{}' valued='{}' words='{}' ;;\n", command.name, boost::join(flags, " "),
                              boost::join(valued, " "), boost::join(operands, " "));
  }
  const Names keys = mapped(scenario_keys(), [](const Key& key) { return key.path + "="; });
  std::string by_option =
      fmt::format("    --set) words='{}' && compopt -o nospace 2>/dev/null ;;\n", boost::join(keys, " "));
  for (const KeyFlag& flag : kKeyFlags) {
    if (const Names words = words_after(flag); !words.empty())
      by_option += fmt::format("    --{}) words='{}' ;;\n", flag.names, boost::join(words, " "));
  }
  return filled("completion.txt", fmt::arg("by_command", by_command), fmt::arg("by_option", by_option),
                fmt::arg("names", boost::join(names, " ")));
}

}  // namespace shardlab::cli
