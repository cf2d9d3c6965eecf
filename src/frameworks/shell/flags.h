// The options of a command line, as Python's argparse would take them. It remembers which ones were asked for.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "io/document.h"

namespace shardlab::frameworks {

/// The names of one option.
using Spellings = std::vector<std::string_view>;

class Flags {
 public:
  /// Names have no leading dashes, and _ counts as -. The last of a repeated option wins.
  Flags(std::string origin, int line, std::span<const std::string> words = {});

  void add(const std::string& name, const Names& values, int line, const std::string& doubt = "");

  /// Adds an option that another format spells otherwise. `source` is where it stands, under its own name.
  void add_from(const std::string& name, const Value& source, const std::string& value);
  void remove(const std::string& name) { options_.erase(name); }

  /// The first of the spellings that is given. Its value may be an unknown.
  std::optional<Value> find(const Spellings& names);
  /// Likewise, but an unknown is asked for.
  std::optional<Value> known(const Spellings& names);
  /// Whether any of the switches is given.
  bool has(const Spellings& names);
  /// Says that the option takes no value, so that an unknown word after it is a stray.
  void mark_switch(std::string_view name);
  int64_t count(const Spellings& names, int64_t if_absent);

  /// The option's place, whether it is given or not.
  [[nodiscard]] Value place(std::string_view name) const;
  /// Every option, with its values.
  [[nodiscard]] std::map<std::string, std::string> given() const;
  /// Every option, with its name in underscores as its key. One with no value is true.
  [[nodiscard]] std::vector<Value> all() const;
  /// An unknown word that is no option's value may hide more options, and is asked for. A variable that the script
  /// never sets is empty unless its caller sets it, and gets a note.
  void account_for_strays(Names& notes) const;

 private:
  struct Option {
    Names values;
    int line = 0;
    std::string doubt;      ///< an unknown, if it is given on only one side of a branch
    bool is_blank = false;  ///< its value is empty text, as in --fsdp ""
    std::optional<Value> source;
  };

  Value place_;
  std::map<std::string, Option, std::less<>> options_;
  std::set<std::string, std::less<>> read_;
  Names strays_;
};

}  // namespace shardlab::frameworks
