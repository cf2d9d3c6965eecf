// Every option of a command, for the parser, --help, the man page and completion.
#pragma once

#include "app/cli/support/command.h"

namespace shardlab::cli {

struct OptionHelp {
  std::string names;       ///< "minbytes,b"
  std::string value_name;  ///< empty for a switch
  std::string help;
  const char* if_bare = nullptr;
};

std::vector<OptionHelp> own_options(const Command& command);
std::vector<OptionHelp> key_options(Keys keys);
std::vector<OptionHelp> common_options();
/// Those three.
std::vector<OptionHelp> options_of(const Command& command);

}  // namespace shardlab::cli
