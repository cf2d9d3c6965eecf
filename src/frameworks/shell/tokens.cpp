// Cuts a shell script into words and operators.
#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "frameworks/shell/words.h"

namespace shardlab::frameworks {
namespace {

/// Example scripts have blanks such as <Specify path>, which are text and no redirection. Zero if there is none.
std::size_t placeholder_size(std::string_view text) {
  if (text.size() < 3 || text[0] != '<' || std::isalpha(static_cast<unsigned char>(text[1])) == 0) return 0;
  const std::size_t end = text.find_first_of("<>\n;&|$\"'", 1);
  return end != std::string::npos && text[end] == '>' && text[end - 1] != ' ' ? end + 1 : 0;
}

class Lexer {
 public:
  Lexer(std::string_view text, const std::string& origin, int line) : text_(text), origin_(origin), line_(line) {}

  std::vector<Token> tokens() {
    while (!text_.empty()) step();
    return std::move(tokens_);
  }

 private:
  std::string take(std::size_t count) {
    std::string taken(text_.substr(0, count));
    text_.remove_prefix(taken.size());
    offset_ += taken.size();
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  void add(std::size_t count, bool is_word) {
    const int line = line_;
    const std::size_t offset = offset_;
    tokens_.push_back({take(count), is_word, line, offset});
  }

  void step() {
    const std::size_t after_digits = std::min(text_.find_first_not_of("0123456789"), text_.size() - 1);
    if (is_among(text_[0], " \t")) {
      take(1);
    } else if (text_.starts_with("\\\n")) {
      take(2);
    } else if (text_[0] == '#') {
      take(text_.find('\n'));
    } else if (text_[0] == '\n') {
      end_line();
    } else if (text_.starts_with("((")) {
      add(group_end(0), true);
    } else if (in_test_ && is_among(text_[0], "<>")) {
      add(1, true);
    } else if ((is_among(text_[after_digits], "<>") && placeholder_size(text_.substr(after_digits)) == 0) ||
               text_.starts_with("&>")) {
      take(after_digits);
      skip_redirection();
    } else if (text_.starts_with("&&") || text_.starts_with("||") || text_.starts_with(";;")) {
      add(2, false);
    } else if (is_among(text_[0], ";&|()")) {
      add(1, false);
    } else {
      add(word_size(), true);
      if (tokens_.back().text == "[[" || tokens_.back().text == "]]") in_test_ = tokens_.back().text == "[[";
    }
  }

  void end_line() {
    tokens_.push_back({";", false, line_});
    take(1);
    for (const std::string& last_line : std::exchange(here_documents_, {})) {
      while (!text_.empty()) {
        if (boost::trim_copy(take(std::min(text_.find('\n'), text_.size()) + 1)) == last_line) break;
      }
    }
  }

  void skip_redirection() {
    const std::string arrow = take(text_.find_first_not_of("<>&"));
    if (arrow == "<<" && text_.starts_with('-')) take(1);
    take(text_.find_first_not_of(" \t"));
    std::string target = take(text_.starts_with('(') ? group_end(0) : word_size());
    std::erase_if(target, [](char letter) { return is_among(letter, "'\"\\"); });
    if (arrow == "<<") here_documents_.push_back(target);
  }

  [[nodiscard]] std::size_t group_end(std::size_t open) const {
    const std::size_t end = end_of_group(text_, open);
    if (end == std::string::npos) refuse("{}:{}: this {} is never closed", printable(origin_), line_, text_[open]);
    return end;
  }

  [[nodiscard]] std::size_t word_size() const {
    std::size_t size = 0;
    while (size < text_.size()) {
      const std::size_t placeholder = placeholder_size(text_.substr(size));
      if (placeholder == 0 && is_among(text_[size], " \t\n;&|()<>")) break;
      if (placeholder > 0) {
        size += placeholder;
      } else if (text_[size] == '$' && size + 1 < text_.size() && is_among(text_[size + 1], "({[")) {
        size = group_end(size + 1);
      } else if (is_among(text_[size], "'\"`")) {
        size = group_end(size);
      } else {
        size += text_[size] == '\\' ? 2 : 1;
      }
    }
    return size;
  }

  std::string_view text_;
  const std::string& origin_;
  int line_;
  std::size_t offset_ = 0;
  bool in_test_ = false;
  Names here_documents_;
  std::vector<Token> tokens_;
};

}  // namespace

std::size_t end_of_group(std::string_view text, std::size_t open) {
  const auto closer = [](char opener) {
    const std::size_t bracket = std::string_view("({[").find(opener);
    return bracket == std::string::npos ? opener : std::string_view(")}]")[bracket];
  };
  std::string awaited(1, closer(text[open]));
  for (std::size_t at = open + 1; at < text.size(); ++at) {
    const char letter = text[at];
    const char inner = awaited.back();
    if (letter == inner) {
      awaited.pop_back();
      if (awaited.empty()) return at + 1;
    } else if (letter == '\\' && inner != '\'') {
      ++at;
    } else if (is_among(inner, "'`")) {
      continue;
    } else if (letter == '$' && at + 1 < text.size() && is_among(text[at + 1], "({")) {
      awaited += closer(text[++at]);
    } else if (letter == '`' || (inner != '"' && (is_among(letter, "'\"") || closer(letter) == inner))) {
      awaited += closer(letter);
    }
  }
  return std::string::npos;
}

std::vector<Token> shell_tokens(std::string_view text, const std::string& origin, int first_line) {
  return Lexer(text, origin, first_line).tokens();
}

}  // namespace shardlab::frameworks
