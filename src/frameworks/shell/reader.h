// Follows a shell script's text to the commands that it would start. Nothing is executed, and the environment of this
// process is not read.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "io/document.h"

namespace shardlab::frameworks {

/// Values of a script's variables, by name.
using ScriptVariables = std::map<std::string, std::string>;

struct ShellCommand {
  Names words;  ///< expanded, with unknowns where only running would tell
  ScriptVariables environment;
  std::string origin;
  int line = 0;
  /// The first `source` before it of a file that is not found. What that file could set is unknown in `words`.
  std::optional<Value> unread_source;
  std::shared_ptr<const ShellCommand> without_source;  ///< the command if such files set nothing

  [[nodiscard]] const ShellCommand& at_face_value() const { return without_source ? *without_source : *this; }
};

/// The `exit` at which a script stops.
struct ShellExit {
  std::string origin;
  int line = 0;         ///< 0 if it runs to its end
  std::string message;  ///< what it echoed last
};

/// The commands with an option, a YAML file or `train` among their words, in order. Both sides of a branch that cannot
/// be decided are followed.
std::vector<ShellCommand> read_shell(std::string_view text, const std::string& origin, const ScriptVariables& given);

ShellExit exit_of(std::string_view text, const std::string& origin, const ScriptVariables& given);

}  // namespace shardlab::frameworks
