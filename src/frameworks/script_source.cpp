// Finds the job among the commands of a launch script.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/job_format.h"
#include "frameworks/megatron/import.h"
#include "frameworks/shell/launcher.h"
#include "frameworks/shell/scheduler.h"
#include "frameworks/sources.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

void require_shell_text(const std::string& text, const std::string& origin) {
  if (text.find_first_of(std::string_view("\0\1\2", 3)) != std::string::npos) {
    refuse("{}: is not UTF-8 text, as a shell script must be", printable(origin));
  }
  for (const auto& [letter, name] :
       {std::pair{"\xc2\xa0--", "a no-break space"}, {"\\ \n", "a space after a backslash"}}) {
    for (std::size_t at = text.find(letter); at != std::string::npos; at = text.find(letter, at + 1)) {
      const std::size_t line_start = text.rfind('\n', at) + 1;
      if (boost::contains(std::string_view(text).substr(line_start, at - line_start), "#")) continue;
      refuse("{}:{}: {} keeps the shell from reading the options as meant; remove it", printable(origin),
             std::ranges::count(std::string_view(text).substr(0, at), '\n') + 1, name);
    }
  }
}

[[noreturn]] void refuse_jobless(const std::string& text, const std::string& origin, const ScriptVariables& given) {
  if (mentions_any(text, {"sbatch <<", "sbatch<<"})) {
    refuse("{}: it submits its job in a here-document, which is not read; pass the script that it would submit",
           printable(origin));
  }
  if (const ShellExit exit = exit_of(text, origin, given); exit.line > 0) {
    const bool is_known = !exit.message.empty() && !is_unknown(exit.message);
    refuse(
        "{}:{}: the script exits here before it trains{}; pass what it needs as --set script.1=VALUE or --set "
        "script.NAME=VALUE",
        printable(exit.origin), exit.line, is_known ? fmt::format(", saying '{}'", printable(exit.message)) : "");
  }
  refuse(
      "{}: no command that it reaches trains with Megatron-LM, MindSpeed, MindFormers, LLaMA-Factory, ms-swift, TRL or "
      "the Hugging Face Trainer; if it needs arguments or variables, pass --set script.1=VALUE or --set "
      "script.NAME=VALUE",
      printable(origin));
}

/// Branches of one job may read and write in different places.
OptionValues without_places(const ShellCommand& command) {
  const std::span<const std::string> words = program_arguments(command);
  OptionValues options = options_of({.words = {words.begin(), words.end()}});
  std::erase_if(options, [](const auto& option) {
    return is_listed("save load *-save data-path output-dir tensorboard-dir pretrained-checkpoint", option.first);
  });
  if (!words.empty() && !words.front().starts_with("--"))
    options[""] = boost::join(Names(words.begin(), words.end()), " ");
  return options;
}

/// The tests for a command, in the order in which they are tried. MindSpeed-MM has Megatron's options too.
std::vector<ScriptEditor::Filter> job_filters() {
  std::vector<ScriptEditor::Filter> filters;
  for (const JobReader& reader : job_readers()) filters.push_back(reader.format->is_command);
  filters.insert(filters.end(), {is_megatron, is_trainer});
  return filters;
}

struct FoundJob {
  ShellCommand command;
  ScriptEditor::Filter kind;
  int other_launch_line = 0;  ///< of a branch that starts the same job with another launcher
};

FoundJob job_in(const std::string& text, const std::string& origin, const ScriptVariables& given) {
  std::vector<ShellCommand> commands = read_shell(text, origin, given);
  const auto filters = job_filters();
  const auto kind = std::ranges::find_if(filters, [&](auto filter) { return std::ranges::any_of(commands, filter); });
  if (kind == filters.end()) refuse_jobless(text, origin, given);
  std::erase_if(commands, std::not_fn(*kind));
  for (const ShellCommand& command : commands) {
    if (without_places(command) == without_places(commands.front())) continue;
    refuse("{}: lines {} and {} start different jobs; keep one, or decide the branch with --set script.NAME=VALUE",
           printable(origin), commands.front().line, command.line);
  }
  const auto other_launch =
      std::ranges::find_if(commands, [&](const auto& each) { return each.words[0] != commands[0].words[0]; });
  return {commands.front(), *kind, other_launch == commands.end() ? 0 : other_launch->line};
}

}  // namespace

Source read_script(const std::string& text, const std::string& origin, const Names& overrides) {
  require_shell_text(text, origin);
  refuse_unread_script(text, origin);
  Source source{.origin = origin, .name = std::filesystem::path(origin).stem(), .text = text};
  boost::split(source.script_words, text, !(boost::is_alnum() || boost::is_any_of("_")));
  source.variables = script_variables(overrides);
  FoundJob job = job_in(text, origin, source.variables);
  if (ScriptVariables filled = scheduled_variables(job.command, text, overrides); !filled.empty()) {
    source.variables.merge(filled);
    job = job_in(text, origin, source.variables);
  }
  const auto reader =
      std::ranges::find(job_readers(), job.kind, [](const JobReader& each) { return each.format->is_command; });
  if (reader != job_readers().end()) {
    source.options = read_job(*reader, job.command, text);
    source.claims = source.options->finish();
  } else if (job.kind == is_megatron) {
    source.claims = read_megatron_command(job.command, text);
    source.claims.switches.insert(kMegatronScript);
  } else {
    source.trainer = trainer_job(job.command, text);
  }
  if (job.other_launch_line > 0) {
    (source.trainer ? source.trainer->launch : source.claims)
        .notes.push_back(fmt::format("{}: the cards are counted from line {}, and not from the launcher on line {}; "
                                     "--nodes or --cards gives another count",
                                     printable(origin), job.command.line, job.other_launch_line));
  }
  return source;
}

}  // namespace shardlab::frameworks
