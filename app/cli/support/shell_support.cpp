#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "app/cli/support/arguments.h"
#include "app/cli/support/help.h"
#include "app/cli/support/key_flags.h"
#include "core/errors.h"
#include "core/shipped.h"
#include "scenario/keys/keys.h"

namespace shardlab::cli {
namespace {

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
  Names spellings;
  boost::split(spellings, option.names, boost::is_any_of(","));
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
  const std::optional<Domain>& domain = key_at(KeyName::parse(flag.key).value()).field.domain;
  return domain ? domain->names : Names();
}

}  // namespace

std::string man_page(const std::vector<Command>& commands) {
  std::string page = fmt::format(R"(.TH SHARDLAB 1 "" "{}"
.ad l
.SH NAME
shardlab \- emulate distributed training of large models
.SH SYNOPSIS
.RB [ "mpirun \-np"
.IR N ]
.B shardlab
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Tells whether a training job fits on Huawei Ascend or other cards, how long a step takes and where the bytes go.
It also trains the job, or a miniature of it, on this host.
.SH COMMANDS
)",
                                 boost::trim_copy(version_line()));
  for (const Command& command : commands) {
    page += ".SS " + roff(fmt::format("shardlab {} [{}]", command.name, command.operand)) +
            roff(command.summary + ". " + command.operand_help);
    if (command.keys != Keys::none)
      page += command.keys == Keys::all ? "It takes the scenario options below.\n"
                                        : "It takes the scenario options that describe the cluster.\n";
    page += man_options(command.options) + ".PP\n.EX\n";
    for (const std::string& example : command.examples) page += roff(example);
    page += ".EE\n";
  }
  page += ".SH SCENARIO OPTIONS\n" + man_options(key_options(Keys::all)) + ".SH COMMON OPTIONS\n" +
          man_options(common_options()) + ".SH EXIT STATUS\n";
  for (std::size_t status = 0; status < kExitMeanings.size(); ++status)
    page += fmt::format(".TP\n.B {}\n{}", status, roff(kExitMeanings.at(status)));
  return page + ".SH SEE ALSO\n.BR mpirun (1),\nand the manual in\n.IR share/doc/shardlab .\n";
}

std::string bash_completion(const std::vector<Command>& commands) {
  Names names = {"--help", "--version"};
  std::string by_command;
  for (const Command& command : commands) {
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
  Names keys;
  for (const Key& key : scenario_keys()) keys.push_back(key.path + "=");
  std::string by_option =
      fmt::format("    --set) words='{}' && compopt -o nospace 2>/dev/null ;;\n", boost::join(keys, " "));
  for (const KeyFlag& flag : kKeyFlags) {
    if (const Names words = words_after(flag); !words.empty())
      by_option += fmt::format("    --{}) words='{}' ;;\n", flag.names, boost::join(words, " "));
  }
  return fmt::format(R"(# Completes shardlab's commands, options and presets in bash, and in zsh after bashcompinit.
_shardlab() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} flags='' valued='' words=''
  case ${{COMP_WORDS[1]}} in
{}  esac
  [[ " $valued " != *" $before "* ]] || words=''
  [[ $word != -* ]] || words="$flags $valued"
  case $before in
{}  esac
  ((COMP_CWORD > 1)) || words='{}'
  # shellcheck disable=SC2207 # no word has a space
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _shardlab shardlab
)",
                     by_command, by_option, boost::join(names, " "));
}

}  // namespace shardlab::cli
