#include "io/document.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <numeric>

#include "core/errors.h"

namespace shardlab {
namespace {

constexpr std::size_t kLongestShown = 200;

/// The Damerau-Levenshtein distance, in which swapping adjacent letters is one edit.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t replaced = cost[i - 1][j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, replaced});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[from.size()][to.size()];
}

}  // namespace

std::vector<Value> one_or_many(const Value& value) {
  return value.kind == Value::Kind::list ? value.items() : std::vector{value};
}

std::string did_you_mean(std::string_view word, const Names& names) {
  const std::string typed = boost::to_lower_copy(std::string(word.substr(0, kLongestShown)));
  const std::size_t tolerated = std::max<std::size_t>(1, typed.size() / 3);
  const std::string* best = nullptr;
  std::size_t best_distance = 0;
  for (const std::string& name : names) {
    const std::size_t distance = edit_distance(typed, boost::to_lower_copy(name));
    const bool overlaps =
        std::min(typed.size(), name.size()) >= 3 && (boost::icontains(name, typed) || boost::icontains(typed, name));
    if ((distance <= tolerated || overlaps) && (best == nullptr || distance < best_distance)) {
      best = &name;
      best_distance = distance;
    }
  }
  return best == nullptr ? "" : fmt::format("did you mean {}? ", *best);
}

std::string one_of(const Names& names) {
  if (names.size() < 2) return boost::join(names, "");
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    const bool continues_character = (code & 0xc0U) == 0x80U;
    if (shown.size() >= kLongestShown + (continues_character ? 3 : 0)) return shown + "...";
    shown += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return shown;
}

const Value* Value::find(std::string_view name) const {
  for (const Value& entry : entries()) {
    if (boost::iequals(entry.key, name) && entry.kind != Kind::null) return &entry;
  }
  return nullptr;
}

const Value& Value::at(std::string_view name) const {
  const Value* entry = find(name);
  if (entry == nullptr) refuse("{}: the key {} is required", place(), name);
  return *entry;
}

const std::vector<Value>& Value::entries() const {
  if (kind != Kind::map && kind != Kind::null) reject("expected keys and values, each written as `key: value`");
  return children;
}

const std::vector<Value>& Value::items() const {
  if (kind != Kind::list) reject("expected a list, written as [a, b]");
  return children;
}

void Value::allow_only(const Names& keys) const {
  for (const Value& entry : entries()) {
    if (std::none_of(keys.begin(), keys.end(), [&](const auto& name) { return boost::iequals(name, entry.key); })) {
      entry.reject(fmt::format("unknown key; {}expected {}", did_you_mean(entry.key, keys), one_of(keys)));
    }
  }
}

void Value::require_values() const {
  for (const Value& entry : entries()) {
    if (entry.kind == Kind::null) entry.reject("give the key a value, or remove it");
  }
}

const std::string& Value::text() const {
  if (kind != Kind::scalar || scalar.empty()) reject("expected a name or other text");
  return scalar;
}

bool Value::flag() const {
  const std::string word = boost::to_lower_copy(boost::trim_copy(scalar));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  reject("expected true or false");
}

std::size_t Value::choice(const Names& names) const {
  const std::string word = boost::trim_copy(scalar);
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (boost::iequals(names[i], word)) return i;
  }
  reject(fmt::format("{}expected {}", did_you_mean(word, names), one_of(names)));
}

std::string Value::place() const {
  return printable(origin) + (line > 0 ? fmt::format(":{}", line) : "") + (path.empty() ? "" : ": " + printable(path));
}

std::string Value::shown() const {
  if (kind == Kind::null) return "nothing";
  if (kind == Kind::scalar) return scalar.empty() ? "\"\"" : printable(scalar);
  Names parts;
  for (const Value& child : children) parts.push_back((kind == Kind::map ? child.key + ": " : "") + child.shown());
  const std::string inner = printable(boost::join(parts, ", "));
  return kind == Kind::map ? "{" + inner + "}" : "[" + inner + "]";
}

void Value::reject(std::string_view reason) const {
  throw InputError(fmt::format("{}{} {}: {}", place(), path.empty() ? ":" : " =", shown(), reason),
                   {origin.starts_with('-') ? "" : origin, line, path});
}

}  // namespace shardlab
