// Changes a job's options wherever they stand: on its script's command line, or in one of the files that it names.
#pragma once

#include "frameworks/option_job.h"
#include "frameworks/shell/editor.h"
#include "io/document_edit.h"

namespace shardlab::frameworks {

class JobEdit {
 public:
  /// `script` is absent for a job that is only a file.
  JobEdit(const OptionJob& job, std::optional<ScriptEditor> script, bool has_megatron_flags);

  /// As it was read.
  [[nodiscard]] const OptionJob& job() const { return job_; }
  [[nodiscard]] std::optional<ScriptEditor>& script() { return script_; }
  /// The file that the job names under this prefix, or null.
  [[nodiscard]] emitting::DocumentEdit* document(std::string_view prefix);

  /// As it is now; nothing if it is not given.
  [[nodiscard]] std::optional<std::string> value(const Spellings& names) const;
  [[nodiscard]] bool script_has(std::string_view name) const { return flag_value(name).has_value(); }
  /// Edits the first of the names that is given, or else adds the first that has a place.
  void set(const Spellings& names, const emitting::Json& value);
  /// Leaves out an option that has its default, unless it is given already.
  void set_unless(const Spellings& names, const emitting::Json& value, const emitting::Json& usual);
  void remove(const Spellings& names);
  /// Writes the keys that are only a row of the table.
  void write_rows(const Scenario& scenario, const KeySet& keys);

  /// By file.
  [[nodiscard]] std::map<std::string, std::string> texts() const;

  Names notes;

 private:
  [[nodiscard]] std::optional<std::string> flag_value(std::string_view name) const;
  /// The index of the document that such an option would stand in, and its path there.
  [[nodiscard]] std::optional<std::pair<std::size_t, Names>> home_of(std::string_view name) const;
  void set_flag(std::string_view name, const emitting::Json& value);

  OptionJob job_;
  std::optional<ScriptEditor> script_;
  std::vector<emitting::DocumentEdit> documents_;  ///< in the order of the job's
  bool has_megatron_flags_;
};

/// The value of one of Megatron's options as a file would have it: true for a switch, and a number for a number.
emitting::Json typed_option(const std::string& value);

}  // namespace shardlab::frameworks
