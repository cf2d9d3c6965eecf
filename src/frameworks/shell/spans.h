// Where the parts of an option or an assignment stand in a script's text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardlab::frameworks {

struct Span {
  std::size_t start = 0;
  std::size_t end = 0;

  [[nodiscard]] std::string of(std::string_view text) const { return std::string(text.substr(start, end - start)); }
};

struct WrittenOption {
  Span name;             ///< without the dashes
  Span value;            ///< as written
  Span whole;            ///< with any quotes that are its own
  char value_quote = 0;  ///< that is open around the value
  char whole_quote = 0;  ///< and around the whole
};

/// Where the text has `--name`, with _ for any -. Comments count too.
std::vector<std::size_t> mentions_of(std::string_view text, const std::string& name);

/// The parts of the option whose dashes are at `offset`, with that many words taken for its value.
WrittenOption written_option(std::string_view text, std::size_t offset, int value_words);

/// The spaces, line ends and backslashes that join lines.
Span blank_before(std::string_view text, std::size_t offset);
Span blank_after(std::string_view text, std::size_t offset);

/// The plain words that a written value may come from: itself, a default in it, or what its variable is set to.
std::vector<Span> literals_behind(std::string_view text, Span value);
/// Likewise for the values of the variable, the last first.
std::vector<Span> literals_of(std::string_view text, const std::string& variable);
/// What follows the = in each assignment to the variable, the last first.
std::vector<Span> assignments_to(std::string_view text, const std::string& variable);

/// Whether the shell takes it as it stands, in quotes or not.
bool is_plain_word(std::string_view word);

}  // namespace shardlab::frameworks
