// A YAML or JSON document as a tree whose values know where they were written, so that every refusal names the file,
// the line, the key, the value and what would be valid.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shardlab {

using std::int64_t;
using Names = std::vector<std::string>;

struct Value {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string scalar;
  std::vector<Value> children;  ///< a list's items or a map's entries, in the order written
  std::string key;              ///< in the map that holds it
  std::string path;             ///< such as "links.pcie.rate"
  std::string origin;           ///< a file's name, or "--set"
  int line = 0;                 ///< from 1; 0 where the origin has no lines

  /// The entry of a map, with the key in any letter case; nullptr if it is absent or null.
  [[nodiscard]] const Value* find(std::string_view name) const;
  /// Likewise, but the entry is required.
  [[nodiscard]] const Value& at(std::string_view name) const;
  [[nodiscard]] const std::vector<Value>& entries() const;  ///< of a map
  [[nodiscard]] const std::vector<Value>& items() const;    ///< of a list
  /// Refuses any other key in this map.
  void allow_only(const Names& keys) const;
  /// Refuses a key of this map that has no value, which `find` would take for an absent one.
  void require_values() const;

  [[nodiscard]] const std::string& text() const;
  /// Both bounds are included, here and in `number`.
  [[nodiscard]] int64_t integer(int64_t min, int64_t max) const;
  [[nodiscard]] double number(double min, double max) const;
  [[nodiscard]] bool flag() const;
  /// The index of the name, in any letter case.
  [[nodiscard]] std::size_t choice(const Names& names) const;
  [[nodiscard]] int64_t bytes() const;       ///< "64GiB", "32 MB"
  [[nodiscard]] double bytes_per_s() const;  ///< "1600 Gb/s", "28 GB/s"
  [[nodiscard]] double seconds() const;      ///< "10 us"
  [[nodiscard]] double hertz() const;        ///< "1.8 GHz"

  /// "job.yaml:7: plan.zero"
  [[nodiscard]] std::string place() const;
  /// The value on one short line.
  [[nodiscard]] std::string shown() const;
  /// Throws InputError with the place, the value and the reason.
  [[noreturn]] void reject(std::string_view reason) const;
};

/// `origin` names the text in errors, and `path` is the key that the whole text is the value of, if any.
Value parse_document(std::string_view text, const std::string& origin, const std::string& path = "");
Value read_document(const std::filesystem::path& file);

/// The items of a list, or anything else as a list of one.
std::vector<Value> one_or_many(const Value& value);

/// "did you mean X? " for the name closest to `word`, or nothing if none is close.
std::string did_you_mean(std::string_view word, const Names& names);
/// "a, b or c"
std::string one_of(const Names& names);
/// The user's text, cut short and with control characters escaped.
std::string printable(std::string_view text);

}  // namespace shardlab
