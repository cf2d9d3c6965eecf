#include "app/cli/support/arguments.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <charconv>
#include <cmath>
#include <sstream>

#include "core/errors.h"
#include "scenario/text.h"

namespace shardlab::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 100;

po::options_description describe(const Command& command) {
  po::options_description options("Options", kHelpWidth);
  for (const Option& option : options_of(command)) {
    if (option.value_name.empty()) {
      options.add_options()(option.names.c_str(), option.help.c_str());
      continue;
    }
    auto* const value = po::value<std::string>()->value_name(option.value_name);
    options.add_options()(option.names.c_str(),
                          option.if_bare == nullptr ? value : value->implicit_value(option.if_bare, ""),
                          option.help.c_str());
  }
  return options;
}

[[noreturn]] void refuse_unknown(const Command& command, const po::options_description& options,
                                 const std::string& typed) {
  if (command.name == "collective" && typed.starts_with("-g"))
    refuse("collective has no option -g; count the cards with --cards");
  const Names names = mapped(options.options(), [](const auto& option) { return "--" + option->long_name(); });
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
  if (!arguments.operands.empty() && !command.operand.ends_with("...")) {
    const bool is_setting = command.keys != Keys::none && word.find('=') != std::string::npos;
    refuse("{} takes one {}, and got both '{}' and '{}'{}", command.name, command.operand,
           printable(arguments.operands[0]), printable(word),
           is_setting ? "; each setting needs a --set of its own" : "");
  }
  arguments.operands.push_back(word);
}

std::string_view first_name(std::string_view names) { return names.substr(0, names.find(',')); }

/// "2", "1e-3" or "5x".
bool is_numeric(std::string_view word) {
  if (word.ends_with('x')) word.remove_suffix(1);
  double number = 0;
  return !word.empty() && std::from_chars(word.begin(), word.end(), number).ptr == word.end();
}

void take_value(const Command& command, const Option& option, const std::vector<std::string>& given,
                Arguments& arguments) {
  std::string& value = arguments.values[std::string(first_name(option.names))];
  // In `--check all-reduce`, the word after the option is the operand.
  const bool is_operand =
      option.if_bare != nullptr && !given.empty() && arguments.operands.empty() && !is_numeric(given.front());
  if (is_operand) take_operand(command, given.front(), arguments);
  const std::string word = given.empty() || is_operand ? option.if_bare : given.front();
  value = option.is_list && !value.empty() ? value + "," + word : word;
}

}  // namespace

std::vector<Option> key_options(Keys keys) {
  if (keys == Keys::none) return {};
  std::vector<Option> options;
  for (const KeyFlag& flag : kKeyFlags) {
    if (keys == Keys::cluster && !std::string_view(flag.key).starts_with("cluster.")) continue;
    const bool sets_key =
        std::string_view(flag.key).find('.') != std::string_view::npos && flag.names != std::string_view("nodes");
    options.push_back({flag.names, flag.value_name == nullptr ? "" : flag.value_name,
                       sets_key ? fmt::format("{} ({})", flag.help, flag.key) : flag.help});
  }
  options.push_back({"set", "KEY=VALUE",
                     fmt::format("set any key of the {}; may repeat, and the last wins",
                                 keys == Keys::all ? "scenario" : "cluster")});
  return options;
}

std::vector<Option> common_options() {
  return {{"json", "", "print one JSON document, and nothing else, on standard output"},
          {"help,h", "", "show this help"}};
}

std::vector<Option> options_of(const Command& command) {
  return chained(command.options, chained(key_options(command.keys), common_options()));
}

Arguments parse_arguments(const Command& command, const std::vector<std::string>& words) {
  Arguments arguments;
  for (const po::option& option : tokenize(command, words)) {
    // Boost takes any word for a value, so `--out --rows` would make a folder of that name.
    if (const Names& typed = option.original_tokens;
        typed.size() == 2 && typed[1].starts_with("--") && option.string_key != "ignore")
      refuse("{} needs a value before {}; see `shardlab {} --help`", typed[0], printable(typed[1]), command.name);
    const auto is_named = [&](const auto& known) { return first_name(known.names) == option.string_key; };
    const auto* const flag = std::ranges::find_if(kKeyFlags, is_named);
    const auto own = std::ranges::find_if(command.options, is_named);
    if (option.position_key >= 0) {
      take_operand(command, option.value.front(), arguments);
    } else if (own != command.options.end() && !own->value_name.empty()) {
      take_value(command, *own, option.value, arguments);
    } else if (flag != kKeyFlags.end()) {
      arguments.overrides.push_back(flag->setting(option.value.empty() ? "true" : option.value.front()));
    } else if (option.value.empty()) {
      arguments.switches.insert(option.string_key);
    } else {
      arguments.overrides.push_back(option.value.front());
    }
  }
  return arguments;
}

std::string options_help(const Command& command) {
  std::ostringstream text;
  text << describe(command);
  return text.str();
}

void require_same_arguments(const Arguments& arguments, Processes& processes) {
  std::string own = boost::join(arguments.operands, " ");
  for (const std::string& setting : arguments.overrides) own += " " + setting;
  for (const auto& [option, value] : arguments.values) own += fmt::format(" --{} {}", option, value);
  const std::vector<std::string> jobs = processes.share(own);
  for (std::size_t rank = 1; rank < jobs.size(); ++rank) {
    if (jobs[rank] == jobs[0]) continue;
    refuse("rank 0 was given '{}' and rank {} '{}'; give every rank the same scenario and options", printable(jobs[0]),
           rank, printable(jobs[rank]));
  }
}

std::optional<std::string> Arguments::text(const std::string& name) const {
  return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
}

std::optional<Value> Arguments::option(const std::string& name) const {
  if (!values.contains(name)) return std::nullopt;
  return Value{
      .kind = Value::Kind::scalar, .scalar = values.at(name), .origin = (name.size() == 1 ? "-" : "--") + name};
}

Names Arguments::items(const std::string& name, const char* separators) const {
  if (!values.contains(name)) return {};
  Names items = split(with_plain_commas(values.at(name)), separators);
  for (std::string& item : items) boost::trim(item);
  std::erase(items, "");
  if (items.empty()) refuse("--{} is empty; give a list with commas between its items", name);
  return items;
}

report::Verbosity verbosity_of(const Arguments& arguments) {
  return arguments.has("verbose") ? report::Verbosity::verbose : report::Verbosity::brief;
}

int64_t token_count(const std::string& text) {
  constexpr double kMostTokens = 1e18;
  const std::map<std::string, double> scales = {{"", 1}, {"K", 1e3}, {"M", 1e6}, {"B", 1e9}, {"G", 1e9}, {"T", 1e12}};
  char* suffix = nullptr;
  const double amount = std::strtod(text.c_str(), &suffix);
  const auto scale = scales.find(boost::to_upper_copy(boost::trim_copy(std::string(suffix))));
  const double tokens = scale == scales.end() || !std::isfinite(amount) ? 0 : amount * scale->second;
  if (tokens < 1 || tokens > kMostTokens) {
    refuse("--tokens {}: expected a count from 1 to 1e18, such as 300B, 1.4T or 2e12", printable(text));
  }
  return std::llround(tokens);
}

void require_scenario(const Arguments& arguments) {
  if (arguments.operands.empty() && arguments.overrides.empty()) {
    refuse("name a scenario file, a shipped scenario or a --model; `shardlab list` shows what is shipped");
  }
}

Job load_job(const Arguments& arguments) {
  require_scenario(arguments);
  return Job::load(arguments.operands, arguments.overrides);
}

}  // namespace shardlab::cli
