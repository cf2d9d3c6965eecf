// Changes the options of a script's command, and no other byte. Each edit is tried on the text, which is then read
// again, and stands only if the command has changed as meant.
#pragma once

#include <functional>

#include "frameworks/shell/reader.h"
#include "frameworks/shell/spans.h"

namespace shardlab::frameworks {

/// The launcher's and the program's, by name without the leading dashes. A switch has an empty value.
using OptionValues = std::map<std::string, std::string>;

OptionValues options_of(const ShellCommand& command);

class ScriptEditor {
 public:
  using Filter = bool (*)(const ShellCommand&);

  /// `bytes` are the file's own. `is_job` picks the commands to edit, which all have the same options.
  ScriptEditor(std::string_view bytes, std::string origin, ScriptVariables given, Filter is_job);

  [[nodiscard]] const ShellCommand& command() const { return commands_.front(); }
  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::string bytes() const;

  /// New options get _ for each -.
  void spell_with_underscores() { word_mark_ = "_"; }
  /// Writes the given variables into the script's assignments, and names those that its caller must still set.
  Names settle_given();
  /// Makes the options those of `wanted`. A new one goes beside the first of its `neighbours` that is there, and they
  /// are added in that list's order. Throws InputError.
  void rewrite(const OptionValues& wanted, const std::vector<std::pair<std::string, Names>>& neighbours);
  /// The value stays as it is written.
  void rename(const std::string& from, const std::string& to);
  /// `value` must need no quotes.
  void export_variable(const std::string& name, const std::string& value);
  /// Replaces the comment line that starts with `start`, or adds one at the top.
  void put_comment(const std::string& start, const std::string& rest);

 private:
  struct Edit {
    Span span;
    std::string text;
  };
  using Edits = std::vector<Edit>;
  using Test = std::function<bool(const ShellCommand&)>;

  [[nodiscard]] std::vector<ShellCommand> read(const std::string& text) const;
  [[nodiscard]] std::string edited(Edits edits) const;
  bool attempt(const Edits& edits, const Test& accepts);
  /// Tries each of the ways that `ways` gives, on all the places at which the command takes the option.
  bool attempt_at(const std::string& name, const OptionValues& wanted, const std::function<Edits(std::size_t)>& ways);
  [[nodiscard]] std::vector<std::size_t> places_of(const std::string& name) const;
  [[nodiscard]] std::size_t top() const;
  [[noreturn]] void give_up(const std::string& name) const;

  void change_variable(const std::string& name, const OptionValues& wanted);
  void change_value(const std::string& name, const std::string& value);
  void add(const std::string& name, const std::string& value, const Names& neighbours);
  void remove(const std::string& name);

  std::string text_;  ///< as read_text gives it
  std::string mark_;  ///< of the byte order, if the file has one
  std::string word_mark_ = "-";
  Names line_ends_;
  std::string origin_;
  ScriptVariables given_;
  Filter is_job_;
  std::vector<ShellCommand> commands_;
};

}  // namespace shardlab::frameworks
