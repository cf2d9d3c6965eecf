#include "frameworks/shell/spans.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "frameworks/shell/words.h"

namespace shardlab::frameworks {
namespace {

constexpr int kLongestChain = 4;

char letter_at(std::string_view text, std::size_t at) { return at < text.size() ? text[at] : '\0'; }

bool is_name_letter(char letter) { return (boost::is_alnum() || boost::is_any_of("-_"))(letter); }

char open_quote(std::string_view text) {
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && quote != '\'') {
      ++at;
    } else if (quote == 0 ? is_among(text[at], "'\"") : text[at] == quote) {
      quote = quote == 0 ? text[at] : '\0';
    }
  }
  return quote;
}

std::size_t word_end(std::string_view text, std::size_t start, char quote) {
  std::size_t at = start;
  while (at < text.size()) {
    const char letter = text[at];
    const char next = letter_at(text, at + 1);
    if (is_among(letter, quote == 0 ? " \t\n;&|()<>" : " \t\n") || (letter == '\\' && next == '\n')) break;
    // In "--tp "$TP" --pp 2" the value steps out of the quotes.
    if (letter == quote && at > start) break;
    if (letter == '$' && is_among(next, "({")) {
      at = end_of_group(text, at + 1);
    } else if (is_among(letter, "'\"`")) {
      at = end_of_group(text, at);
    } else {
      at += letter == '\\' ? 2 : 1;
    }
  }
  return std::min(at, text.size());
}

void add_literals(std::string_view text, Span value, int depth, std::vector<Span>& found) {
  std::string word = value.of(text);
  if (word.size() > 1 && is_among(word.front(), "'\"") && word.back() == word.front()) {
    value = {value.start + 1, value.end - 1};
    word = value.of(text);
  }
  if (is_plain_word(word)) return found.push_back(value);
  if (!word.starts_with('$') || depth == kLongestChain) return;
  const bool has_braces = word.starts_with("${") && word.ends_with('}');
  const std::string inside = has_braces ? word.substr(2, word.size() - 3) : word.substr(1);
  const std::string name = inside.substr(0, name_size(inside));
  const std::string modifier = inside.substr(name.size());
  const bool has_default = has_braces && (modifier.starts_with(":-") || modifier.starts_with(":="));
  if (has_default) add_literals(text, {value.end + 1 - modifier.size(), value.end - 1}, depth + 1, found);
  if (!modifier.empty() && !has_default) return;
  for (const Span& assigned : assignments_to(text, name)) {
    if (assigned.end < value.start) add_literals(text, assigned, depth + 1, found);
  }
}

}  // namespace

std::vector<std::size_t> mentions_of(std::string_view text, const std::string& name) {
  std::vector<std::size_t> offsets;
  for (std::size_t at = text.find("--"); at != std::string::npos; at = text.find("--", at + 1)) {
    const std::string written = boost::replace_all_copy(std::string(text.substr(at + 2, name.size())), "_", "-");
    if (written == name && !is_name_letter(letter_at(text, at + 2 + name.size()))) offsets.push_back(at);
  }
  return offsets;
}

WrittenOption written_option(std::string_view text, std::size_t offset, int value_words) {
  Token token;
  for (Token& each : shell_tokens(text, "")) {
    if (each.is_word && each.offset <= offset) token = std::move(each);
  }
  const Span around{token.offset, token.offset + token.text.size()};
  const char quote = open_quote(text.substr(around.start, offset - around.start));
  std::size_t at = offset + 2;
  while (is_name_letter(letter_at(text, at)) || letter_at(text, at) == '.') ++at;
  WrittenOption option{.name = {offset + 2, at}, .whole = {offset, at}, .value_quote = quote, .whole_quote = quote};
  // An array may hold "--tp" "2", or "--tp=2".
  const bool opens_word = quote != 0 && around.start + 1 == offset;
  if (opens_word && around.end == at + 1) {
    option = {.name = option.name, .whole = around};
    ++at;
  }
  option.value = {at, at};
  for (int word = 0; word < value_words; ++word) {
    at = word == 0 && letter_at(text, at) == '=' ? at + 1 : blank_after(text, at).end;
    if (word == 0) option.value.start = at;
    option.whole.end = option.value.end = at = word_end(text, at, option.value_quote);
  }
  if (opens_word && option.whole_quote != 0 && around.end == at + 1) {
    option.whole = around;
    option.whole_quote = 0;
  }
  return option;
}

Span blank_before(std::string_view text, std::size_t offset) {
  std::size_t at = offset;
  while (at > 0 && (is_among(text[at - 1], " \t\n") || (text[at - 1] == '\\' && text[at] == '\n'))) --at;
  return {at, offset};
}

Span blank_after(std::string_view text, std::size_t offset) {
  std::size_t at = offset;
  while (at < text.size() && (is_among(text[at], " \t\n") || text.substr(at).starts_with("\\\n"))) ++at;
  return {offset, at};
}

std::vector<Span> literals_behind(std::string_view text, Span value) {
  std::vector<Span> found;
  add_literals(text, value, 0, found);
  return found;
}

std::vector<Span> literals_of(std::string_view text, const std::string& variable) {
  std::vector<Span> found;
  for (const Span& value : assignments_to(text, variable)) add_literals(text, value, 0, found);
  return found;
}

std::vector<Span> assignments_to(std::string_view text, const std::string& variable) {
  std::vector<Span> values;
  for (const Token& token : shell_tokens(text, "")) {
    if (!token.is_word || !token.text.starts_with(variable + "=")) continue;
    values.insert(values.begin(), {token.offset + variable.size() + 1, token.offset + token.text.size()});
  }
  return values;
}

bool is_plain_word(std::string_view word) {
  return !word.empty() && boost::all(word, boost::is_alnum() || boost::is_any_of("._-+,:/"));
}

}  // namespace shardlab::frameworks
