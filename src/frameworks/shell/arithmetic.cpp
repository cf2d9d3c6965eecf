#include "frameworks/shell/arithmetic.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <limits>

#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

constexpr int kDeepestExpression = 64;

struct Operator {
  std::string_view text;
  int precedence;
};

/// The longer spellings come first.
constexpr auto kOperators = std::to_array<Operator>({
    {"**", 9},
    {"<<", 6},
    {">>", 6},
    {"<=", 5},
    {">=", 5},
    {"==", 4},
    {"!=", 4},
    {"&&", 3},
    {"||", 2},
    {"*", 8},
    {"/", 8},
    {"%", 8},
    {"+", 7},
    {"-", 7},
    {"<", 5},
    {">", 5},
    {"?", 1},
});

class Calculator {
 public:
  Calculator(std::string_view text, const std::function<std::string(const std::string&)>& variable)
      : text_(text), whole_(text), variable_(variable) {}

  std::string result() {
    const int64_t value = expression(0, 0);
    if (!accept("") || !text_.empty()) fail();
    return unknown_.empty() ? std::to_string(value) : unknown_;
  }

 private:
  int64_t fail() {
    if (unknown_.empty()) unknown_ = unknown("the result of $((" + std::string(whole_) + "))");
    text_ = "";
    return 0;
  }

  bool accept(std::string_view symbol) {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\n"), text_.size()));
    if (!text_.starts_with(symbol)) return false;
    text_.remove_prefix(symbol.size());
    return true;
  }

  int64_t expression(int least_precedence, int depth) {
    int64_t left = operand(depth + 1);
    while (accept("")) {
      const auto* const op = std::ranges::find_if(kOperators, [&](const auto& o) { return text_.starts_with(o.text); });
      if (op == kOperators.end() || op->precedence < least_precedence) break;
      accept(op->text);
      if (op->text == "?") {
        const int64_t if_true = expression(0, depth + 1);
        const int64_t if_false = accept(":") ? expression(0, depth + 1) : fail();
        return left != 0 ? if_true : if_false;
      }
      left = apply(op->text, left, expression(op->precedence + (op->text == "**" ? 0 : 1), depth + 1));
    }
    return left;
  }

  int64_t operand(int depth) {
    if (depth > kDeepestExpression) return fail();
    if (accept("-")) return apply("-", 0, operand(depth + 1));
    if (accept("+")) return operand(depth + 1);
    if (accept("!")) return operand(depth + 1) == 0 ? 1 : 0;
    if (accept("(")) {
      const int64_t value = expression(0, depth);
      return accept(")") ? value : fail();
    }
    std::string word;
    for (; !text_.empty() && (std::isalnum(static_cast<unsigned char>(text_[0])) != 0 || text_[0] == '_');
         text_.remove_prefix(1)) {
      word += text_[0];
    }
    if (!word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) == 0) word = variable_(word);
    if (is_unknown(word) && unknown_.empty()) unknown_ = unknown(unknown_name(word));
    char* rest = nullptr;
    errno = 0;
    const int64_t value = std::strtoll(word.c_str(), &rest, 0);
    return word.empty() || *rest != '\0' || errno != 0 ? fail() : value;
  }

  int64_t power(int64_t base, int64_t exponent) {
    int64_t value = exponent < 0 || exponent > 63 ? fail() : 1;
    for (; value != 0 && exponent > 0; --exponent) value = apply("*", value, base);
    return value;
  }

  int64_t apply(std::string_view op, int64_t a, int64_t b) {
    int64_t value = 0;
    if (op == "+") return __builtin_add_overflow(a, b, &value) ? fail() : value;
    if (op == "-") return __builtin_sub_overflow(a, b, &value) ? fail() : value;
    if (op == "*") return __builtin_mul_overflow(a, b, &value) ? fail() : value;
    if (op == "/" || op == "%") {
      if (b == 0 || a == std::numeric_limits<int64_t>::min()) return fail();
      return op == "/" ? a / b : a % b;
    }
    if (op == "**") return power(a, b);
    if (op == "<<") return apply("*", a, power(2, b));
    if (op == ">>") return b < 0 || b > 63 ? fail() : a >> b;
    if (op == "&&") return a != 0 && b != 0 ? 1 : 0;
    if (op == "||") return a != 0 || b != 0 ? 1 : 0;
    if (op == "!=") return a != b ? 1 : 0;
    return (a < b && op[0] == '<') || (a > b && op[0] == '>') || (a == b && op.back() == '=') ? 1 : 0;
  }

  std::string_view text_;
  std::string_view whole_;
  const std::function<std::string(const std::string&)>& variable_;
  std::string unknown_;
};

}  // namespace

std::string shell_arithmetic(const std::string& expression,
                             const std::function<std::string(const std::string&)>& variable) {
  return is_unknown(expression) ? unknown(unknown_name(expression)) : Calculator(expression, variable).result();
}

}  // namespace shardlab::frameworks
