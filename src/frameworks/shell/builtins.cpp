#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <filesystem>

#include "frameworks/shell/interpreter.h"
#include "io/text_file.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

namespace fs = std::filesystem;

/// As in bash, a count past the last argument moves none.
void shift(Shell& shell, const std::string& count) {
  const Names old = shell.variables.fields("\"$@\"");
  if (is_unknown(count)) return shell.variables.set("@", Names(old.size(), count));
  const int64_t dropped = std::stoll(count);
  if (dropped >= 0 && dropped <= std::ssize(old)) shell.variables.set("@", Names(old.begin() + dropped, old.end()));
}

/// Whether a sourced file only sets up a toolkit or a Python environment, as CANN's set_env.sh does.
bool is_toolkit_file(const std::string& path) {
  const fs::path known = without_unknowns(path);
  const std::string name = known.filename();
  const bool is_shells = is_one_of(name, {"activate", "conda.sh", ".bashrc", "bashrc", ".bash_profile", ".profile"});
  if (is_shells || path.starts_with("/etc/profile")) return true;
  // People give their own files this name too, so the folder must be the toolkit's.
  const std::string folder = known.parent_path().string() + (is_unknown(path) ? unknown_name(path) : "");
  return is_one_of(name, {"set_env.sh", "set_env.bash", "setenv.bash"}) &&
         mentions_any(boost::to_lower_copy(folder), {"ascend", "cann", "nnal", "atb", "toolkit"});
}

/// The file that `source` reads: beside the script, or else from the working directory. A toolkit's is never read.
std::optional<fs::path> sourced_file(const std::string& path, const fs::path& script) {
  const bool is_beside = is_unknown(path) && boost::contains(unknown_name(path), "dirname");
  if (is_toolkit_file(path) || (is_unknown(path) && !is_beside)) return std::nullopt;
  const fs::path known = without_unknowns(path);
  std::vector<fs::path> places = {script.parent_path() / (is_beside ? known.relative_path() : known)};
  if (!is_beside) places.push_back(known);
  std::error_code error;
  const auto file = std::ranges::find_if(places, [&](const fs::path& at) { return fs::is_regular_file(at, error); });
  return file == places.end() ? std::nullopt : std::optional(*file);
}

void source_file(Shell& shell, const std::string& path, const SimpleCommand& command) {
  if (const auto file = sourced_file(path, command.origin)) {
    require_read_whole(*file);
    follow(shell, shell_tokens(read_text(*file), *file), *file);
    if (shell.leaving == "return") shell.leaving.clear();
  } else if (!is_toolkit_file(path) && !shell.unread_source) {
    std::string shown = without_unknowns(path);
    if (is_unknown(path)) shown = shown.empty() ? unknown_name(path) : "..." + shown;
    shell.unread_source = {.scalar = shown, .path = "source", .origin = command.origin, .line = command.line};
    if (shell.doubts_sources) shell.variables.unread_file = fs::path(shown).filename();
  }
}

void call(Shell& shell, const std::string& function, const Names& arguments, const std::string& origin) {
  const Names outer = shell.variables.fields("\"$@\"");
  shell.variables.set("@", arguments);
  follow(shell, shell.functions.at(function), origin);
  shell.variables.set("@", outer);
  if (shell.leaving == "return") shell.leaving.clear();
}

void record(Shell& shell, const SimpleCommand& simple) {
  const auto gives_options = [](const std::string& word) {
    return word.starts_with("--") || word.ends_with(".yaml") || word.ends_with(".yml") || word == "train";
  };
  if (std::ranges::none_of(simple.words, gives_options)) return;
  ShellCommand& command =
      shell.commands.emplace_back(ShellCommand{simple.words, {}, simple.origin, simple.line, shell.unread_source});
  command.words.insert(command.words.begin(), shell.wrapper.begin(), shell.wrapper.end());
  Names passed = simple.assigned;
  passed.insert(passed.end(), shell.variables.exported.begin(), shell.variables.exported.end());
  for (const std::string& name : passed) {
    if (const Names* value = shell.variables.find(name)) command.environment[name] = boost::join(*value, " ");
  }
}

}  // namespace

Outcome calculate(Variables& variables, std::string expression) {
  boost::trim(expression);
  const std::string name = expression.substr(0, name_size(expression));
  const std::string rest = boost::trim_copy(expression.substr(name.size()));
  const bool updates = rest.size() > 1 && std::string_view("+-*/").find(rest[0]) != std::string::npos;
  const bool steps = rest == "++" || rest == "--";
  const bool assigns = steps || (updates && rest[1] == '=') || (rest.starts_with('=') && !rest.starts_with("=="));
  if (assigns) expression = steps ? "1" : rest.substr(rest.find('=') + 1);
  if (assigns && updates) expression = fmt::format("{}{}({})", name, rest[0], expression);
  const std::string result = variables.arithmetic(expression);
  if (assigns) variables.set(name, {result});
  return {result != "0", is_unknown(result) ? result : ""};
}

Outcome run_command(Shell& shell, const SimpleCommand& command) {
  const Names& words = command.words;
  const std::string& name = words[0];
  const Names arguments(words.begin() + 1, words.end());
  const auto is_shell_option = [](const std::string& left, const std::string& right) {
    return (left.ends_with("bash") || left == "sh") && right == "-c";
  };
  // MindFormers' launcher takes the whole command as one word.
  const auto is_msrun_launcher = [](const std::string& word) { return word.ends_with("msrun_launcher.sh"); };
  const auto inner = std::ranges::adjacent_find(words, is_shell_option);
  if (name == "echo" && shell.doubts == 0) shell.exit.message = boost::join(arguments, " ");
  if (is_one_of(name, {"true", "false", ":", "echo", "printf", "cd", "mkdir", "set"})) return {name != "false"};
  if (name == "exit" || name == "return") {
    if (shell.doubts == 0) shell.leaving = name;
    shell.exit.origin = command.origin;
    shell.exit.line = command.line;
  } else if (name == "unset") {
    for (const std::string& variable : arguments) shell.variables.unset(variable);
  } else if (name == "let") {
    for (const std::string& expression : arguments) calculate(shell.variables, expression);
  } else if (name == "shift") {
    shift(shell, arguments.empty() ? "1" : shell.variables.arithmetic(arguments[0]));
  } else if (name == "read") {
    for (const std::string& variable : arguments) shell.variables.set(variable, {command.doubt});
  } else if (name == "eval" || words.end() - inner > 2) {
    const std::string text = name == "eval" ? boost::join(arguments, " ") : inner[2];
    const Names outer = shell.wrapper;
    if (name != "eval") shell.wrapper.assign(words.begin(), inner);
    follow(shell, shell_tokens(text, command.origin, command.line), command.origin);
    shell.wrapper = outer;
  } else if (const auto launcher = std::ranges::find_if(words, is_msrun_launcher); words.end() - launcher > 1) {
    follow(shell, shell_tokens("msrun " + launcher[1], command.origin, command.line), command.origin);
  } else if ((name == "source" || name == ".") && !arguments.empty()) {
    source_file(shell, arguments[0], command);
  } else if (shell.functions.contains(name)) {
    call(shell, name, arguments, command.origin);
  } else {
    record(shell, command);
    return {.doubt = command.doubt};
  }
  return {};
}

}  // namespace shardlab::frameworks
