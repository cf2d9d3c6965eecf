// The parts of following a script. reader.cpp parses it and takes its branches, builtins.cpp runs its commands,
// and condition.cpp decides its tests.
#pragma once

#include <span>

#include "frameworks/shell/reader.h"
#include "frameworks/shell/words.h"

namespace shardlab::frameworks {

/// Whether a command succeeds.
struct Outcome {
  bool holds = true;
  std::string doubt;  ///< the unknown that decides it, if one does
};

/// Evaluates the words inside [ ] or [[ ]].
Outcome shell_condition(std::span<const Token> words, Variables& variables);

/// Whether the text matches a pattern with * and ?.
Outcome shell_match(const std::string& text, const std::string& pattern);

/// What all the texts of one script share: its own, those that it sources, its functions and what it gives to `eval`.
struct Shell {
  Variables variables;
  std::map<std::string, std::vector<Token>> functions;
  std::vector<ShellCommand> commands;
  Names wrapper;        ///< the words before `bash -c`, such as srun and its options
  std::string leaving;  ///< "exit" or "return", until it has had its effect
  ShellExit exit;
  int doubts = 0;  ///< undecided branches around the current command
  int depth = 0;
  int commands_read = 0;
  std::optional<Value> unread_source;
  bool doubts_sources = true;  ///< whether a sourced file that is not found may set any variable
};

/// Parses the tokens and follows them in one pass.
void follow(Shell& shell, std::vector<Token> tokens, const std::string& origin);

/// A command with its words expanded.
struct SimpleCommand {
  Names words;
  Names assigned;  ///< the variables that are set before its first word
  std::string origin;
  int line = 0;
  std::string doubt;  ///< the unknown that stands for what only running it would give
};

/// Carries out a builtin or a function. Any other command is recorded if it may start a job.
Outcome run_command(Shell& shell, const SimpleCommand& command);

/// Evaluates the text of (( )) or `let`, and makes its assignment if it has one.
Outcome calculate(Variables& variables, std::string expression);

}  // namespace shardlab::frameworks
