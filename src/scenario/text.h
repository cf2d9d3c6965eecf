// Cuts and searches the text of a user's files.
#pragma once

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>
#include <optional>

#include "io/document.h"

namespace shardlab {

/// Every part between the separators, the empty ones too.
inline Names split_at(std::string_view text, const char* separators) {
  Names parts;
  boost::split(parts, text, boost::is_any_of(separators));
  return parts;
}

/// The parts that are not empty.
inline Names words_in(std::string_view text, const char* separators = " \t\n") {
  Names words = split_at(text, separators);
  std::erase(words, "");
  return words;
}

/// Nothing unless the whole text is a number.
inline std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

inline bool is_one_of(std::string_view word, const std::vector<std::string_view>& words) {
  return std::ranges::count(words, word) > 0;
}

inline bool mentions_any(std::string_view text, const Names& parts) {
  return std::ranges::any_of(parts, [&](const std::string& part) { return boost::contains(text, part); });
}

/// Whether the document is a map with one of these keys.
inline bool has_any(const Value& document, const Names& keys) {
  return document.kind == Value::Kind::map &&
         std::ranges::any_of(keys, [&](const std::string& key) { return document.find(key) != nullptr; });
}

/// A Chinese keyboard types the full-width comma.
inline std::string with_plain_commas(const std::string& text) { return boost::replace_all_copy(text, "\uFF0C", ","); }

}  // namespace shardlab
