// The words of a shell script: how it is cut into them, and what its variables make of each.
#pragma once

#include <map>
#include <set>

#include "io/document.h"

namespace shardlab::frameworks {

struct Token {
  std::string text;  ///< a word as written, with its quotes, or one of ; ;; & && | || ( ). A line's end is ;
  bool is_word = false;
  int line = 0;
  std::size_t offset = 0;  ///< of a word, in the text
};

/// Comments, redirections and here-documents are left out.
std::vector<Token> shell_tokens(std::string_view text, const std::string& origin, int first_line = 1);

/// The index after the quote or bracket that closes the one at `open`, or npos.
std::size_t end_of_group(std::string_view text, std::size_t open);

inline bool is_among(char letter, std::string_view letters) { return letters.find(letter) != std::string::npos; }

class Variables {
 public:
  /// The `given` ones are the user's answers, which no assignment in the script changes.
  explicit Variables(const std::map<std::string, std::string>& given);

  /// The fields of a word as written: quotes removed, expansions made, and the unquoted ones split at spaces.
  Names fields(std::string_view word, int depth = 0);
  /// Likewise with no splitting, as on the right of an assignment.
  std::string text(std::string_view word, int depth = 0);
  /// The value of what stands inside $(( )), or an unknown.
  std::string arithmetic(const std::string& expression);

  /// A plain variable is an array of one. The script's or function's arguments are the array "@".
  void set(const std::string& name, Names values);
  void unset(const std::string& name);
  [[nodiscard]] const Names* find(const std::string& name) const;

  /// Where `other` took the other side of a branch, the words that differ are kept, and marked with `doubt`.
  void merge(const Variables& other, const std::string& doubt);

  std::set<std::string> exported;
  /// A file that was sourced and not read. Any variable that has no value may have one from there.
  std::string unread_file;

 private:
  struct Expansion;

  Expansion expand(std::string_view word, bool splits, int depth);
  Names dollar(std::string_view& rest, int depth);
  Names parameter(std::string_view inside, int depth);
  Names modified(const std::string& name, std::string_view modifier, const Names* values, int depth);
  std::string substitution(std::string_view command, int depth);

  std::map<std::string, Names> values_;
  std::set<std::string> given_;
};

/// The length of the variable's name that the text starts with.
std::size_t name_size(std::string_view text);

}  // namespace shardlab::frameworks
