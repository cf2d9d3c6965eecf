#pragma once

#include <span>

#include "scenario/import/shell_tokens.h"
#include "scenario/import/shell_words.h"

namespace shardlab::import {

/// Whether a command succeeds.
struct Outcome {
  bool holds = true;
  std::string doubt;  ///< the unknown that decides it, if one does
};

/// Of the words inside [ ] or [[ ]].
Outcome shell_condition(std::span<const Token> words, Variables& variables);

/// Whether the text matches a pattern with * and ?.
Outcome shell_match(const std::string& text, const std::string& pattern);

}  // namespace shardlab::import
