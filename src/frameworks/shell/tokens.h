// Cuts a shell script into words and operators. Comments, redirections and here-documents are left out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardlab::frameworks {

struct Token {
  std::string text;  ///< a word as written, with its quotes, or one of ; ;; & && | || ( ). A line's end is ;
  bool is_word = false;
  int line = 0;
  std::size_t offset = 0;  ///< of a word, in the text
};

std::vector<Token> shell_tokens(std::string_view text, const std::string& origin, int first_line = 1);

/// The index after the quote or bracket that closes the one at `open`, or npos.
std::size_t end_of_group(std::string_view text, std::size_t open);

inline bool is_among(char letter, std::string_view letters) { return letters.find(letter) != std::string::npos; }

}  // namespace shardlab::frameworks
