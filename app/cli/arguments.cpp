#include "app/cli/arguments.h"

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "app/cli/key_flags.h"
#include "core/errors.h"
#include "scenario/document.h"

namespace shardlab::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 100;

po::options_description describe(const Command& command) {
  po::options_description options("Options", kHelpWidth);
  if (command.takes_scenario) {
    for (const KeyFlag& flag : kKeyFlags) {
      options.add_options()(flag.name, po::value<std::string>()->value_name(flag.value_name),
                            fmt::format("{} ({})", flag.help, flag.key).c_str());
    }
    options.add_options()("set", po::value<std::string>()->value_name("KEY=VALUE"),
                          "set any key of the scenario; may repeat, and the last wins");
  }
  for (const Switch& option : command.switches) options.add_options()(option.name, option.help);
  options.add_options()("json", "print one JSON document, and nothing else, on standard output");
  options.add_options()("help,h", "show this help");
  return options;
}

[[noreturn]] void refuse_unknown(const Command& command, const po::options_description& options,
                                 const std::string& typed) {
  if (command.name == "run" && typed == "--resume") refuse("run --resume is not built yet");
  Names names;
  for (const auto& option : options.options()) names.push_back("--" + option->long_name());
  refuse("{0} has no option {1}: {2}see `shardlab {0} --help`", command.name, printable(typed),
         did_you_mean(typed.substr(0, typed.find('=')), names));
}

std::vector<po::option> tokenize(const Command& command, const std::vector<std::string>& words) {
  const po::options_description options = describe(command);
  // An abbreviation would stop working once another option began the same way.
  const int style = po::command_line_style::unix_style ^ po::command_line_style::allow_guessing;
  try {
    return po::command_line_parser(words).options(options).style(style).run().options;
  } catch (const po::unknown_option& error) {
    refuse_unknown(command, options, error.get_option_name());
  } catch (const po::error& error) {
    refuse("{}; see `shardlab {} --help`", printable(error.what()), command.name);
  }
}

void take_operand(const Command& command, const std::string& word, Arguments& arguments) {
  if (arguments.operand) {
    const bool is_setting = command.takes_scenario && word.find('=') != std::string::npos;
    refuse("{} takes one {}, and got both '{}' and '{}'{}", command.name, command.operand,
           printable(*arguments.operand), printable(word), is_setting ? "; each setting needs a --set of its own" : "");
  }
  arguments.operand = word;
}

}  // namespace

Arguments parse_arguments(const Command& command, const std::vector<std::string>& words) {
  Arguments arguments;
  for (const po::option& option : tokenize(command, words)) {
    const auto* const flag = std::ranges::find(kKeyFlags, option.string_key, &KeyFlag::name);
    if (option.position_key >= 0) {
      take_operand(command, option.value.front(), arguments);
    } else if (option.value.empty()) {
      arguments.switches.insert(option.string_key);
    } else {
      arguments.overrides.push_back(flag == kKeyFlags.end() ? option.value.front()
                                                            : flag->setting(option.value.front()));
    }
  }
  return arguments;
}

std::string options_help(const Command& command) {
  std::ostringstream text;
  text << describe(command);
  return text.str();
}

Job load_job(const Arguments& arguments) {
  if (!arguments.operand && arguments.overrides.empty()) {
    refuse("name a scenario file, a shipped scenario or a --model; `shardlab list` shows what is shipped");
  }
  return Job::load(arguments.operand.value_or(""), arguments.overrides);
}

}  // namespace shardlab::cli
