// Handles to scenario keys. A literal that names no row of the key table does not compile.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace shardlab {

/// Sorted. The build gathers them from the `row` calls of *_keys.cpp.
inline constexpr auto kKeyNames = std::to_array<std::string_view>({
#include "key_names.inc"
});

/// Never defined: a call to it in a constant expression is the compiler's error for a misspelt key.
void no_such_scenario_key();

// Clang 16 crashes on a consteval result that has a base class, so a build with it checks only constants.
#ifdef __clang__
#define SHARDLAB_CONSTEVAL constexpr
#else
#define SHARDLAB_CONSTEVAL consteval
#endif

class KeyName : public std::string_view {
 public:
  SHARDLAB_CONSTEVAL KeyName(const char* literal) : std::string_view(literal) {
#ifdef __clang__
    if (!std::is_constant_evaluated()) return;
#endif
    if (!std::binary_search(kKeyNames.begin(), kKeyNames.end(), std::string_view(literal))) no_such_scenario_key();
  }

  /// For text that is known only at run time, such as the user's.
  static std::optional<KeyName> parse(std::string_view text);

  operator std::string() const { return {data(), size()}; }
  friend bool operator==(KeyName left, KeyName right) { return left.compare(right) == 0; }
  friend std::string operator+(KeyName key, std::string_view text) { return std::string(key).append(text); }

 private:
  explicit KeyName(std::string_view listed) : std::string_view(listed) {}
};

/// For a place that would otherwise deduce `const char*`.
SHARDLAB_CONSTEVAL KeyName operator""_key(const char* literal, std::size_t /*size*/) { return literal; }

using KeyNames = std::vector<KeyName>;
using KeySet = std::set<KeyName>;

/// Keys between spaces, such as "plan.* train.seq !plan.tp". A * stands for any text, and a ! takes keys out again.
/// Each word must match some key.
class KeyPatterns {
 public:
  consteval KeyPatterns(const char* words) : words_(words) {
    for (std::string_view rest = words_; !rest.empty();) {
      std::string_view word = take_word(rest);
      if (word.starts_with('!')) word.remove_prefix(1);
      const auto* key = std::lower_bound(kKeyNames.begin(), kKeyNames.end(), word.substr(0, word.find('*')));
      while (key != kKeyNames.end() && !matches(word, *key)) ++key;
      if (key == kKeyNames.end()) no_such_scenario_key();
    }
  }

  [[nodiscard]] bool contains(KeyName key) const;
  [[nodiscard]] KeySet keys() const;

 private:
  static constexpr std::string_view take_word(std::string_view& rest) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  }

  /// A word has at most one *.
  static constexpr bool matches(std::string_view word, std::string_view key) {
    const std::size_t star = word.find('*');
    if (star == std::string_view::npos) return word == key;
    return key.starts_with(word.substr(0, star)) && key.substr(star).ends_with(word.substr(star + 1));
  }

  std::string_view words_;
};

/// Keys as text, where a look-up by a literal is still checked.
struct KeyPaths : std::set<std::string> {
  [[nodiscard]] bool contains(KeyName key) const { return set::contains(key); }
  [[nodiscard]] bool contains(const std::same_as<std::string> auto& path) const { return set::contains(path); }
};

}  // namespace shardlab
