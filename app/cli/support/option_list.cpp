#include "app/cli/support/option_list.h"

#include <fmt/core.h>

#include "app/cli/support/key_flags.h"

namespace shardlab::cli {

std::vector<OptionHelp> own_options(const Command& command) {
  std::vector<OptionHelp> options;
  options.reserve(command.options.size() + command.switches.size());
  for (const Option& option : command.options)
    options.push_back({option.names, option.value_name, option.help, option.if_bare});
  for (const Switch& option : command.switches) options.push_back({option.name, "", option.help});
  return options;
}

std::vector<OptionHelp> key_options(Keys keys) {
  if (keys == Keys::none) return {};
  std::vector<OptionHelp> options;
  for (const KeyFlag& flag : kKeyFlags) {
    if (keys == Keys::cluster && !std::string_view(flag.key).starts_with("cluster.")) continue;
    const bool sets_key = std::string_view(flag.key).find('.') != std::string_view::npos;
    options.push_back({flag.names, flag.value_name == nullptr ? "" : flag.value_name,
                       sets_key ? fmt::format("{} ({})", flag.help, flag.key) : flag.help});
  }
  options.push_back({"set", "KEY=VALUE",
                     fmt::format("set any key of the {}; may repeat, and the last wins",
                                 keys == Keys::all ? "scenario" : "cluster")});
  return options;
}

std::vector<OptionHelp> common_options() {
  return {{"json", "", "print one JSON document, and nothing else, on standard output"},
          {"help,h", "", "show this help"}};
}

std::vector<OptionHelp> options_of(const Command& command) {
  std::vector<OptionHelp> options = own_options(command);
  for (const std::vector<OptionHelp>& more : {key_options(command.keys), common_options()})
    options.insert(options.end(), more.begin(), more.end());
  return options;
}

}  // namespace shardlab::cli
