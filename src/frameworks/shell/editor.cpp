#include "frameworks/shell/editor.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <set>

#include "core/errors.h"
#include "frameworks/shell/launcher.h"
#include "frameworks/shell/words.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

/// An unknown's name may hold a line's number, which edits move, so only the known text is compared.
std::set<std::string> differences(const OptionValues& left, const OptionValues& right) {
  std::set<std::string> names;
  for (const auto& [ours, theirs] : {std::pair{&left, &right}, {&right, &left}}) {
    for (const auto& [name, value] : *ours) {
      if (!theirs->contains(name) || without_unknowns(value) != without_unknowns(theirs->at(name))) names.insert(name);
    }
  }
  return names;
}

/// The parts of the command that no edit may change: its launcher, its program and its count of empty words.
std::string frame_of(const ShellCommand& command) {
  const std::size_t start = program_arguments_start(command);
  return without_unknowns(fmt::format("{} {} {}", command.words.front(), start == 0 ? "" : command.words[start - 1],
                                      std::ranges::count(command.words, "")));
}

int count_words(const std::string& value) { return static_cast<int>(words_in(value).size()); }

/// Quotes a value that has shell syntax in it, unless it stands inside quotes already.
std::string as_written(const std::string& value, char quote) {
  return quote == 0 && value.find_first_of("*|") != std::string::npos ? "'" + value + "'" : value;
}

bool has_line_end(const std::string& blank) { return blank.find('\n') != std::string::npos; }

}  // namespace

OptionValues options_of(const ShellCommand& command) {
  const std::size_t start = program_arguments_start(command);
  OptionValues options;
  std::string* last = nullptr;
  for (std::size_t at = 0; at < command.words.size(); ++at) {
    const std::string& word = command.words[at];
    const std::size_t equals = word.find('=');
    if (word.starts_with("--")) {
      last = &options[boost::replace_all_copy(without_unknowns(word.substr(2, equals - 2)), "_", "-")];
      *last = equals == std::string::npos ? "" : word.substr(equals + 1);
    } else if (at + 1 == start || (at < start && last != nullptr && !last->empty())) {
      last = nullptr;
    } else if (last != nullptr && !boost::trim_copy(last->empty() ? word : without_unknowns(word)).empty()) {
      *last += (last->empty() ? "" : " ") + word;
    }
  }
  return options;
}

ScriptEditor::ScriptEditor(std::string_view bytes, std::string origin, ScriptVariables given, Filter is_job)
    : origin_(std::move(origin)), given_(std::move(given)), is_job_(is_job) {
  if (bytes.starts_with("\xef\xbb\xbf")) mark_ = bytes.substr(0, 3);
  for (std::size_t at = mark_.size(); at < bytes.size(); ++at) {
    if (!is_among(bytes[at], "\r\n")) {
      text_ += bytes[at];
      continue;
    }
    line_ends_.emplace_back(bytes.substr(at, bytes.substr(at).starts_with("\r\n") ? 2 : 1));
    at += line_ends_.back().size() - 1;
    text_ += '\n';
  }
  commands_ = read(text_);
  if (commands_.empty()) refuse("{}: it has changed since it was read", printable(origin_));
}

std::string ScriptEditor::bytes() const {
  std::string bytes = mark_;
  std::size_t line = 0;
  for (const char letter : text_) bytes += letter == '\n' ? line_ends_[line++] : std::string(1, letter);
  return bytes;
}

std::vector<ShellCommand> ScriptEditor::read(const std::string& text) const {
  std::vector<ShellCommand> jobs;
  try {
    for (const ShellCommand& command : read_shell(text, origin_, given_)) {
      if (is_job_(command)) jobs.push_back(command.at_face_value());
    }
  } catch (const InputError&) {
    return {};  // an edit that breaks the script does not stand
  }
  return jobs;
}

std::string ScriptEditor::edited(Edits edits) const {
  std::ranges::sort(edits, std::greater(), [](const Edit& edit) { return edit.span.start; });
  std::string text = text_;
  for (const auto& [span, replacement] : edits) text.replace(span.start, span.end - span.start, replacement);
  return text;
}

bool ScriptEditor::attempt(const Edits& edits, const Test& accepts) {
  std::string text = edited(edits);
  std::vector<ShellCommand> commands = read(text);
  if (commands.size() != commands_.size()) return false;
  for (std::size_t i = 0; i < commands.size(); ++i) {
    const auto changes = [&](std::size_t at) {
      return differences(options_of(commands[at]), options_of(commands_[at]));
    };
    if (frame_of(commands[i]) != frame_of(commands_[i]) || changes(i) != changes(0)) return false;
  }
  if (!accepts(commands.front())) return false;
  Edits backwards = edits;
  std::ranges::sort(backwards, std::greater(), [](const Edit& edit) { return edit.span.start; });
  for (const auto& [span, replacement] : backwards) {
    const auto line = std::ranges::count(Span{0, span.start}.of(text_), '\n');
    const std::string end = line_ends_.empty() ? "\n" : line_ends_[std::min(line, std::ssize(line_ends_) - 1)];
    const auto first = line_ends_.begin() + line;
    const auto next = line_ends_.erase(first, first + std::ranges::count(span.of(text_), '\n'));
    line_ends_.insert(next, std::ranges::count(replacement, '\n'), end);
  }
  text_ = std::move(text);
  commands_ = std::move(commands);
  return true;
}

/// Each mention is tagged with its offset, and the tags that reach a command tell which of them count.
std::vector<std::size_t> ScriptEditor::places_of(const std::string& name) const {
  const auto tag = [](std::size_t offset) { return fmt::format("=@{}@", offset); };
  std::vector<std::size_t> offsets = mentions_of(text_, name);
  Edits tags;
  for (const std::size_t offset : offsets) {
    const std::size_t end = offset + 2 + name.size();
    tags.push_back({{end, end}, tag(offset)});
  }
  std::string reached;
  for (const ShellCommand& command : read(edited(tags))) reached += boost::join(command.words, " ");
  std::erase_if(offsets, [&](std::size_t offset) { return !boost::contains(reached, tag(offset)); });
  return offsets;
}

bool ScriptEditor::attempt_at(const std::string& name, const OptionValues& wanted,
                              const std::function<Edits(std::size_t)>& ways) {
  std::vector<Edits> attempts;
  for (const std::size_t offset : places_of(name)) {
    const Edits here = ways(offset);
    attempts.resize(std::max(attempts.size(), here.size()));
    for (std::size_t way = 0; way < here.size(); ++way) attempts[way].push_back(here[way]);
  }
  const auto is_wanted = [&](const ShellCommand& command) { return differences(options_of(command), wanted).empty(); };
  return std::ranges::any_of(attempts, [&](const Edits& edits) { return attempt(edits, is_wanted); });
}

void ScriptEditor::give_up(const std::string& name) const {
  refuse("{}: --{} must change, and cannot be edited where this script sets it; write it plainly in the script itself",
         printable(origin_), printable(name));
}

/// A variable is changed only if that moves no other option away from what is wanted.
void ScriptEditor::change_variable(const std::string& name, const OptionValues& wanted) {
  const OptionValues now = options_of(command());
  std::set<std::string> may_differ = differences(now, wanted);
  if (may_differ.erase(name) == 0 || !now.contains(name) || !wanted.contains(name)) return;
  // The count of nodes must be true for whatever else reads it, so a batch that follows it is written out afterwards.
  if (name == "nnodes" || name == "nproc-per-node") may_differ.insert("global-batch-size");
  const auto is_closer = [&](const ShellCommand& changed) {
    return std::ranges::includes(may_differ, differences(options_of(changed), wanted));
  };
  const std::vector<std::size_t> offsets = places_of(name);
  if (offsets.empty() || !is_plain_word(wanted.at(name))) return;
  for (const Span& literal : literals_behind(text_, written_option(text_, offsets.back(), 1).value)) {
    if (attempt({{literal, wanted.at(name)}}, is_closer)) return;
  }
}

void ScriptEditor::change_value(const std::string& name, const std::string& value) {
  OptionValues wanted = options_of(command());
  const int words = count_words(std::exchange(wanted[name], value));
  const auto ways = [&](std::size_t offset) {
    Edits edits;
    for (int count = 1; count <= words; ++count) {
      const WrittenOption option = written_option(text_, offset, count);
      edits.push_back({option.value, as_written(value, option.value_quote)});
    }
    return edits;
  };
  if (!attempt_at(name, wanted, ways)) give_up(name);
}

void ScriptEditor::add(const std::string& name, const std::string& value, const Names& neighbours) {
  const OptionValues now = options_of(command());
  OptionValues wanted = now;
  wanted[name] = value;
  for (const std::string& neighbour : neighbours) {
    if (!now.contains(neighbour)) continue;
    const auto ways = [&](std::size_t offset) {
      const WrittenOption beside = written_option(text_, offset, count_words(now.at(neighbour)));
      const std::string option = "--" + boost::replace_all_copy(name, "-", word_mark_) +
                                 (value.empty() ? "" : " " + as_written(value, beside.whole_quote));
      const Span after = blank_after(text_, beside.whole.end);
      const std::string before = blank_before(text_, beside.whole.start).of(text_);
      const Span start{beside.whole.start, beside.whole.start};
      const Span end{after.start, after.start};
      const bool has_next = text_.compare(after.end, 2, "--") == 0;
      const bool has_comment = text_.compare(after.end, 1, "#") == 0 && !has_line_end(after.of(text_));
      const std::string blank =
          has_next && has_line_end(before) == has_line_end(after.of(text_)) ? after.of(text_) : before;
      // Blank lines set groups apart, and are not repeated.
      const std::size_t first = blank.find('\n');
      const std::string gap =
          first == std::string::npos ? " " : blank.substr(0, first) + blank.substr(blank.rfind('\n'));
      return Edits{has_comment ? Edit{start, option + gap} : Edit{end, gap + option},
                   {end, " " + option},
                   {start, option + " "}};
    };
    if (attempt_at(neighbour, wanted, ways)) return;
  }
  give_up(name);
}

void ScriptEditor::remove(const std::string& name) {
  OptionValues wanted = options_of(command());
  const int words = count_words(wanted.at(name));
  wanted.erase(name);
  const auto ways = [&](std::size_t offset) {
    Edits edits;
    for (int count = 0; count <= words; ++count) {
      const Span whole = written_option(text_, offset, count).whole;
      const Span before = blank_before(text_, whole.start);
      const Span after = blank_after(text_, whole.end);
      const bool opens_line = has_line_end(before.of(text_)) || before.start == before.end;
      const bool is_followed = after.end < text_.size() && (is_among(text_[after.end], "-$#"));
      const Edit with_after{{whole.start, after.end}, ""};
      const Edit with_before{{before.start, whole.end}, ""};
      edits.insert(edits.end(), {opens_line && is_followed ? with_after : with_before, with_before, {whole, ""}});
    }
    return edits;
  };
  if (!attempt_at(name, wanted, ways)) give_up(name);
}

void ScriptEditor::rewrite(const OptionValues& wanted, const std::vector<std::pair<std::string, Names>>& neighbours) {
  const auto outstanding = [&] { return differences(options_of(command()), wanted); };
  for (const std::string& name : outstanding()) change_variable(name, wanted);
  for (const auto& [name, beside] : neighbours) {
    if (wanted.contains(name) && !options_of(command()).contains(name)) add(name, wanted.at(name), beside);
  }
  for (const std::string& name : outstanding()) {
    if (!wanted.contains(name)) {
      remove(name);
    } else {
      change_value(name, wanted.at(name));
    }
  }
}

void ScriptEditor::rename(const std::string& from, const std::string& to) {
  OptionValues wanted = options_of(command());
  wanted[to] = wanted.extract(from).mapped();
  const auto ways = [&](std::size_t offset) { return Edits{{written_option(text_, offset, 0).name, to}}; };
  if (!attempt_at(from, wanted, ways)) give_up(from);
}

Names ScriptEditor::settle_given() {
  Names unsettled;
  for (const auto& variable : ScriptVariables(given_)) {
    const ShellCommand before = command();
    const auto is_same = [&](const ShellCommand& other) {
      const auto exported = other.environment.find(variable.first);
      return differences(options_of(other), options_of(before)).empty() &&
             (exported == other.environment.end() || exported->second == variable.second);
    };
    given_.erase(variable.first);
    bool is_settled = attempt({}, is_same);
    for (const Span& literal :
         is_plain_word(variable.second) ? literals_of(text_, variable.first) : std::vector<Span>()) {
      is_settled = is_settled || attempt({{literal, variable.second}}, is_same);
    }
    if (is_settled) continue;
    given_.insert(variable);
    unsettled.push_back(variable.first);
  }
  return unsettled;
}

/// Where a new line goes: after the comments that open the script, since #! and #SBATCH lines count only there.
std::size_t ScriptEditor::top() const {
  std::size_t at = 0;
  for (std::size_t line = 0; line < text_.size() && is_among(text_[line], "#\n");) {
    const std::size_t next = std::min(text_.find('\n', line), text_.size() - 1) + 1;
    if (text_[line] == '#' && (line == at || text_.compare(line, 7, "#SBATCH") == 0)) at = next;
    line = next;
  }
  return at;
}

void ScriptEditor::export_variable(const std::string& name, const std::string& value) {
  const OptionValues options = options_of(command());
  const auto has_value = [&](const ShellCommand& changed) {
    return changed.environment.contains(name) && changed.environment.at(name) == value &&
           differences(options_of(changed), options).empty();
  };
  for (const auto& spans : {literals_of(text_, name), assignments_to(text_, name)}) {
    for (const Span& span : spans) {
      if (attempt({{span, value}}, has_value)) return;
    }
  }
  if (attempt({{{top(), top()}, fmt::format("export {}={}\n", name, value)}}, has_value)) return;
  refuse("{}: {} must be {}, and cannot be edited where this script sets it", printable(origin_), name, value);
}

void ScriptEditor::put_comment(const std::string& start, const std::string& rest) {
  const std::size_t found = ("\n" + text_).find("\n" + start);
  const Edit edit = found == std::string::npos
                        ? Edit{{top(), top()}, start + rest + "\n"}
                        : Edit{{found, std::min(text_.find('\n', found), text_.size())}, start + rest};
  attempt({edit}, [](const ShellCommand&) { return true; });
}

}  // namespace shardlab::frameworks
