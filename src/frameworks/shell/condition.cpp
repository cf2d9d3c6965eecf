#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "frameworks/shell/interpreter.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

constexpr std::size_t kMostWords = 256;

Outcome doubt_about(const std::string& text) { return {.doubt = unknown(unknown_name(text))}; }

Outcome negated(Outcome outcome) {
  outcome.holds = !outcome.holds;
  return outcome;
}

/// `-z "$X"` is how a script gives X a default, so a variable that it never sets counts as empty here.
Outcome is_filled(const std::string& word, Variables& variables) {
  const std::string text = variables.text(word);
  if (!without_unknowns(text).empty() || text.empty()) return {!text.empty()};
  const std::string name = unknown_name(text);
  return name.starts_with('$') && name.find(' ') == std::string::npos ? Outcome{false} : doubt_about(text);
}

Outcome compare(const std::string& left, const std::string& op, const std::string& right, Variables& variables) {
  if (op == "=" || op == "==") return shell_match(left, right);
  if (op == "!=") return negated(shell_match(left, right));
  const std::map<std::string, std::string> signs = {{"-eq", "=="}, {"-ne", "!="}, {"-lt", "<"},
                                                    {"-le", "<="}, {"-gt", ">"},  {"-ge", ">="}};
  if (!signs.contains(op)) return {.doubt = unknown("a test with " + op)};
  const std::string result = variables.arithmetic(left + signs.at(op) + right);
  return is_unknown(result) ? doubt_about(result) : Outcome{result != "0"};
}

}  // namespace

Outcome shell_match(const std::string& text, const std::string& pattern) {
  if (pattern != "*" && is_unknown(text + pattern)) return doubt_about(text + pattern);
  return {fnmatch(pattern.c_str(), text.c_str(), 0) == 0};
}

Outcome shell_condition(std::span<const Token> words, Variables& variables) {
  if (words.empty()) return {false};
  const bool has_groups = std::ranges::count(words, "(", &Token::text) > 0;
  if (has_groups || words.size() > kMostWords) return {.doubt = unknown("a compound test")};
  for (const auto& [sign, letter, decisive] : {std::tuple{"||", "-o", true}, {"&&", "-a", false}}) {
    for (std::size_t at = 1; at + 1 < words.size(); ++at) {
      if (words[at].text != sign && words[at].text != letter) continue;
      const Outcome left = shell_condition(words.first(at), variables);
      const Outcome right = shell_condition(words.subspan(at + 1), variables);
      const auto decides = [wanted = decisive](const Outcome& o) { return o.doubt.empty() && o.holds == wanted; };
      return decides(left) || (!decides(right) && !left.doubt.empty()) ? left : right;
    }
  }
  if (words[0].text == "!") return negated(shell_condition(words.subspan(1), variables));
  if (words.size() == 1 || (words.size() == 2 && words[0].text == "-n")) return is_filled(words.back().text, variables);
  if (words.size() == 2 && words[0].text == "-z") return negated(is_filled(words[1].text, variables));
  if (words.size() != 3) return {.doubt = unknown(fmt::format("the test on line {}", words[0].line))};
  return compare(variables.text(words[0].text), words[1].text, variables.text(words[2].text), variables);
}

}  // namespace shardlab::frameworks
