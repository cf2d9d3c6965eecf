#pragma once

#include <span>

#include "frameworks/shell/tokens.h"
#include "frameworks/shell/words.h"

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
