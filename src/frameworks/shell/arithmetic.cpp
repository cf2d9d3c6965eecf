// Evaluates what stands inside $(( )).
#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <limits>

#include "frameworks/shell/words.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

constexpr int kDeepestExpression = 64;

/// From 1, for the operator that binds least. 0 for text that is no operator.
int precedence_of(std::string_view text) {
  static const std::vector<std::vector<std::string_view>> levels = {
      {"?"}, {"||"}, {"&&"}, {"==", "!="}, {"<", ">", "<=", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}, {"**"}};
  const auto level = std::ranges::find_if(levels, [&](const auto& operators) { return is_one_of(text, operators); });
  return level == levels.end() ? 0 : static_cast<int>(level - levels.begin()) + 1;
}

class Calculator {
 public:
  Calculator(std::string_view text, Variables& variables) : text_(text), whole_(text), variables_(variables) {}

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
      const std::string_view op = text_.substr(0, precedence_of(text_.substr(0, 2)) > 0 ? 2 : 1);
      const int precedence = precedence_of(op);
      if (precedence == 0 || precedence < least_precedence) break;
      accept(op);
      if (op == "?") {
        const int64_t if_true = expression(0, depth + 1);
        const int64_t if_false = accept(":") ? expression(0, depth + 1) : fail();
        return left != 0 ? if_true : if_false;
      }
      left = apply(op, left, expression(precedence + (op == "**" ? 0 : 1), depth + 1));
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
    std::string word(text_.substr(0, name_size(text_)));
    text_.remove_prefix(word.size());
    if (!word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) == 0) word = variables_.text("$" + word);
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
  Variables& variables_;
  std::string unknown_;
};

}  // namespace

std::string Variables::arithmetic(const std::string& expression) {
  return is_unknown(expression) ? unknown(unknown_name(expression)) : Calculator(expression, *this).result();
}

}  // namespace shardlab::frameworks
