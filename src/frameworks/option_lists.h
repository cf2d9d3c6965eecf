// The tables in configs/options, which say of each option of a framework whether it is a scenario key, is harmless or
// is left out. Import and emit both read them. docs/internals/options.md describes the columns.
#pragma once

#include "frameworks/shell/flags.h"
#include "scenario/loading/claims.h"
#include "scenario/text.h"

namespace shardlab::frameworks {

/// An option whose value is a scenario key's.
struct KeyRow {
  enum class Writing { always, if_given, if_present, unless_trainers, with_optimizer, by_hand };

  KeyName key;
  Names names;           ///< its spellings, of which emit writes the first
  std::string if_given;  ///< the key's value, where the option is a switch
  Value if_absent;       ///< a value, or a map of one for each tool
  std::string off;       ///< a value that asks for nothing
  Names tools;           ///< those that have the option; empty for all
  Basis basis = Basis::written;
  Writing writing = Writing::always;
  bool trainer_checks = false;

  [[nodiscard]] Spellings spellings() const { return {names.begin(), names.end()}; }
  /// The parts of the first name, for a setting inside a document.
  [[nodiscard]] Names path() const { return split_at(names.front(), "."); }
  [[nodiscard]] bool is_of(const std::string& tool) const {
    return tools.empty() || std::ranges::count(tools, tool) > 0;
  }
  /// Empty to leave the key to other files and to our default.
  [[nodiscard]] std::string default_of(const std::string& tool) const;
};

struct LeftOutOption {
  std::string pattern;
  Names neutral;  ///< values that ask for nothing
  Difference difference = Difference::other_job;
  std::string does;
  double most_share = kUnboundedShare;
  std::string with;  ///< an option that must be above 1 for this one to act
};

struct OptionList {
  std::vector<KeyRow> rows;
  std::vector<LeftOutOption> left_out;
  Names known;               ///< the patterns of the options that are harmless, or that hand-written code reads
  std::vector<Value> items;  ///< of a section that is a list with columns of its own

  [[nodiscard]] bool knows(const std::string& name) const;
  /// Of a section whose words are NAME=VALUE, in their order.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> pairs() const;
  /// The key's first row, which must exist.
  [[nodiscard]] const KeyRow& row(KeyName key) const { return *std::ranges::find(rows, key, &KeyRow::key); }
  /// The first that matches, or null.
  [[nodiscard]] const LeftOutOption* find_left_out(const std::string& name) const;
  /// Records the setting, unless it is off or has a neutral value. False if it is not one that is left out.
  bool leave_out(const Value& setting, Claims& claims) const;
};

/// A section of configs/options/FILE.yaml. One that is only a list of names gives `known`.
const OptionList& option_list(const std::string& file, const std::string& section);

/// Whether one of the shell patterns, which stand between spaces, matches the name.
bool is_listed(std::string_view patterns, const std::string& name);
/// Empty, null, false or 0.
bool is_off(const Value& setting);
/// For a setting that is in no list, and therefore cannot be known to be harmless.
void leave_out_unfamiliar(const Value& setting, const Names& familiar, Claims& claims);

}  // namespace shardlab::frameworks
