#include "frameworks/shell/reader.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <functional>
#include <optional>

#include "core/errors.h"
#include "frameworks/shell/interpreter.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

constexpr int kDeepestBlock = 64;
constexpr int kMostCommands = 20'000;

/// A branch that is not taken is parsed with `live_` off.
class Reader {
 public:
  Reader(Shell& shell, std::vector<Token> tokens, std::string origin)
      : shell_(shell), variables_(shell.variables), tokens_(std::move(tokens)), origin_(std::move(origin)) {}

  void read() {
    list();
    if (at_ < tokens_.size()) fail(fmt::format("`{}` closes nothing", peek()));
  }

 private:
  [[nodiscard]] std::string peek(std::size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead].text : "";
  }
  [[nodiscard]] bool at_word() const { return at_ < tokens_.size() && tokens_[at_].is_word; }
  [[nodiscard]] bool live() const { return live_ && shell_.leaving.empty(); }
  [[nodiscard]] int line() const { return tokens_[std::min(at_, tokens_.size() - 1)].line; }

  [[noreturn]] void fail(const std::string& reason) const { refuse("{}:{}: {}", printable(origin_), line(), reason); }

  bool accept(std::string_view text) {
    if (peek() != text) return false;
    ++at_;
    return true;
  }
  void skip_line_ends() {
    while (accept(";") || accept("&")) continue;
  }
  void expect(std::string_view text) {
    skip_line_ends();
    if (!accept(text)) fail(fmt::format("expected `{}` in this shell script", text));
  }

  /// Follows `taken` if the outcome holds and `otherwise` if not. Both are parsed.
  void branch(const Outcome& outcome, const std::function<void()>& taken, const std::function<void()>& otherwise = {}) {
    if (++shell_.depth > kDeepestBlock * 8) fail("branches are nested too deeply");
    const bool was_live = live_;
    const bool both = live() && !outcome.doubt.empty();
    std::optional<Variables> other = both ? std::optional(variables_) : std::nullopt;
    shell_.doubts += both ? 1 : 0;
    live_ = was_live && (both || outcome.holds);
    taken();
    if (other) std::swap(*other, variables_);
    live_ = was_live && (both || !outcome.holds);
    if (otherwise) otherwise();
    if (other) variables_.merge(*other, outcome.doubt);
    shell_.doubts -= both ? 1 : 0;
    live_ = was_live;
    --shell_.depth;
  }

  Outcome list() {
    Outcome outcome;
    for (skip_line_ends(); !is_one_of(peek(), {"", "then", "elif", "else", "fi", "do", "done", "esac", ";;", "}", ")"});
         skip_line_ends()) {
      outcome = pipeline();
      while (peek() == "&&" || peek() == "||") outcome = chained(outcome);
    }
    return outcome;
  }

  Outcome chained(const Outcome& left) {
    const bool goes_on_if = tokens_[at_++].text == "&&";
    skip_line_ends();
    Outcome right = left;
    branch({left.holds == goes_on_if, left.doubt}, [&] { right = pipeline(); });
    if (left.doubt.empty()) return left.holds == goes_on_if ? right : left;
    return right.doubt.empty() && right.holds != goes_on_if ? right : left;
  }

  Outcome pipeline() {
    const bool negated = accept("!");
    shell_.depth += 8;
    if (shell_.depth > kDeepestBlock * 8) fail(fmt::format("commands are nested over {} deep", kDeepestBlock));
    if (++shell_.commands_read > kMostCommands) fail(fmt::format("the script is over {} commands", kMostCommands));
    Outcome outcome = command();
    while (accept("|")) {
      skip_line_ends();
      outcome = command();
    }
    shell_.depth -= 8;
    outcome.holds = outcome.holds != negated;
    return outcome;
  }

  Outcome command() {
    if (accept("if")) {
      conditional();
      expect("fi");
    } else if (accept("case")) {
      const std::string subject = at_word() ? text_of(tokens_[at_++]) : "";
      expect("in");
      cases(subject);
    } else if (is_one_of(peek(), {"for", "while", "until"})) {
      loop();
    } else if (peek() == "{" || peek() == "(") {
      const bool is_subshell = tokens_[at_++].text == "(";
      const Variables outside = variables_;
      const std::string leaving = shell_.leaving;
      list();
      expect(is_subshell ? ")" : "}");
      if (is_subshell) {
        variables_ = outside;
        shell_.leaving = leaving;
      }
    } else if (accept("function") || (peek(1) == "(" && peek(2) == ")" && !peek().ends_with('='))) {
      define_function();
    } else {
      return simple_command();
    }
    return {};
  }

  void conditional() {
    const Outcome outcome = list();
    expect("then");
    const auto otherwise = [&] {
      if (accept("elif")) return conditional();
      if (accept("else")) list();
    };
    branch(
        outcome, [&] { list(); }, otherwise);
  }

  void cases(const std::string& subject) {
    skip_line_ends();
    if (accept("esac")) return;
    accept("(");
    Outcome matched{false};
    for (; at_word() || peek() == "|"; ++at_) {
      if (at_word() && !matched.holds) matched = shell_match(subject, text_of(tokens_[at_]));
    }
    expect(")");
    const auto taken = [&] {
      list();
      accept(";;");
    };
    branch(matched, taken, [&] { cases(subject); });
  }

  /// The body is read once, and may run any number of times.
  void loop() {
    Outcome runs = {.doubt = unknown(fmt::format("the loop on line {}", line()))};
    if (accept("for")) {
      const std::string name = peek();
      Names items;
      for (at_ += 1, accept("in"); at_word() && peek() != "do"; ++at_) items.push_back(text_of(tokens_[at_]));
      items = words_in(boost::join(items, " "));
      const bool runs_once = items.size() == 1 && items[0].find_first_of("{*") == std::string::npos;
      if (runs_once && !is_unknown(items[0])) runs = {};
      if (live()) variables_.set(name, {runs_once ? items[0] : runs.doubt});
    } else {
      const bool goes_on_if = tokens_[at_++].text == "while";
      const Outcome condition = list();
      if (condition.doubt.empty() && condition.holds != goes_on_if) runs = {false};
    }
    expect("do");
    branch(runs, [&] { list(); });
    expect("done");
  }

  void define_function() {
    if (!at_word()) fail("a function needs a name");
    const std::string name = peek();
    ++at_;
    if (accept("(")) expect(")");
    skip_line_ends();
    const auto first = static_cast<std::ptrdiff_t>(at_);
    branch({false}, [&] { pipeline(); });
    if (live())
      shell_.functions[name].assign(tokens_.begin() + first, tokens_.begin() + static_cast<std::ptrdiff_t>(at_));
  }

  /// Adds the file and the line to a refusal from an expansion, which knows neither.
  template <typename Work>
  auto at_line(Work work) {
    try {
      return work();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }
  std::string text_of(const Token& word) {
    return live() ? at_line([&] { return variables_.text(word.text); }) : "";
  }
  void add_fields(Names& words) {
    const std::string& word = tokens_[at_++].text;
    if (!live()) return;
    for (std::string& field : at_line([&] { return variables_.fields(word); })) words.push_back(std::move(field));
  }

  /// Takes NAME=value, NAME+=value or NAME=(words), and gives the name.
  std::optional<std::string> assignment() {
    const Token word = tokens_[at_];
    const std::string name = word.text.substr(0, name_size(word.text));
    const bool appends = word.text.compare(name.size(), 2, "+=") == 0;
    if (name.empty() || (!appends && word.text[name.size()] != '=')) return std::nullopt;
    const std::string written = word.text.substr(word.text.find('=') + 1);
    Names values = appends && variables_.find(name) != nullptr ? *variables_.find(name) : Names();
    ++at_;
    if (written.empty() && accept("(")) {
      for (skip_line_ends(); at_word(); skip_line_ends()) add_fields(values);
      expect(")");
    } else {
      if (values.empty()) values.emplace_back();
      values[0] += text_of({written});
    }
    if (live()) at_line([&] { variables_.set(name, values); });
    return name;
  }

  Outcome test() {
    const std::string opener = tokens_[at_++].text;
    const std::size_t first = at_;
    while (opener == "[[" ? !is_one_of(peek(), {"]]", ""}) : at_word() && peek() != "]") ++at_;
    const std::span words(tokens_.data() + first, at_ - first);
    if (at_word()) ++at_;
    return live() ? at_line([&] { return shell_condition(words, variables_); }) : Outcome();
  }

  Outcome simple_command() {
    if (is_one_of(peek(), {"[", "[[", "test"})) return test();
    if (peek().starts_with("((")) {
      const std::string word = text_of(tokens_[at_++]);
      return live() ? calculate(variables_, word.substr(2, word.size() - 4)) : Outcome();
    }
    if (is_one_of(peek(), {"export", "local", "readonly", "declare", "typeset"})) return declaration();
    if (at_ < tokens_.size() && !at_word()) fail(fmt::format("`{}` follows no command", peek()));
    const int first_line = line();
    Names assigned;
    while (at_word()) {
      const auto name = assignment();
      if (!name) break;
      assigned.push_back(*name);
    }
    Names words;
    while (at_word()) add_fields(words);
    const std::string doubt = unknown(fmt::format("the command on line {}", line()));
    return words.empty() ? Outcome() : run_command(shell_, {words, assigned, origin_, first_line, doubt});
  }

  Outcome declaration() {
    bool exports = tokens_[at_++].text == "export";
    while (at_word()) {
      exports = exports || peek() == "-x";
      const auto name = assignment();
      const std::string declared = name ? *name : tokens_[at_++].text;
      if (exports && live()) variables_.exported.insert(declared);
    }
    return {};
  }

  Shell& shell_;
  Variables& variables_;
  std::vector<Token> tokens_;
  std::string origin_;
  std::size_t at_ = 0;
  bool live_ = true;
};

Shell followed(std::string_view text, const std::string& origin, ScriptVariables named, bool doubts_sources) {
  // The arguments are no variables: `shift` moves them, and a function has its own.
  Names arguments;
  while (auto argument = named.extract(std::to_string(arguments.size() + 1))) arguments.push_back(argument.mapped());
  Shell shell{.variables = Variables(named), .doubts_sources = doubts_sources};
  shell.variables.set("@", arguments);
  follow(shell, shell_tokens(text, origin), origin);
  return shell;
}

}  // namespace

void follow(Shell& shell, std::vector<Token> tokens, const std::string& origin) {
  Reader(shell, std::move(tokens), origin).read();
}

ShellExit exit_of(std::string_view text, const std::string& origin, const ScriptVariables& given) {
  const Shell shell = followed(text, origin, given, true);
  return shell.leaving == "exit" ? shell.exit : ShellExit();
}

std::vector<ShellCommand> read_shell(std::string_view text, const std::string& origin, const ScriptVariables& given) {
  std::vector<ShellCommand> commands = followed(text, origin, given, true).commands;
  if (commands.empty() || !commands.back().unread_source) return commands;
  for (const ShellCommand& plain : followed(text, origin, given, false).commands) {
    for (ShellCommand& command : commands) {
      if (command.line != plain.line || command.origin != plain.origin) continue;
      command.without_source = std::make_shared<const ShellCommand>(plain);
    }
  }
  return commands;
}

}  // namespace shardlab::frameworks
