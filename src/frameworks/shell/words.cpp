#include "frameworks/shell/words.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <charconv>

#include "core/errors.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

constexpr int kDeepestExpansion = 32;
constexpr std::size_t kLongestValue = 1 << 18;

void check_size(std::size_t bytes) {
  if (bytes > kLongestValue) refuse("a value is over {} bytes, the limit for a script's variable", kLongestValue);
}

/// What is inside the quote or bracket that `rest` starts with. `rest` moves past it.
std::string_view take_group(std::string_view& rest) {
  const std::size_t end = end_of_group(rest, 0);
  if (end == std::string::npos) refuse("this {} is never closed", rest[0]);
  const std::string_view inside = rest.substr(1, end - 2);
  rest.remove_prefix(end);
  return inside;
}

Names element(const Names* values, const std::string& index) {
  if (is_unknown(index)) return {index};
  std::size_t at = 0;
  const bool is_index = std::from_chars(index.data(), index.data() + index.size(), at).ec == std::errc();
  return values != nullptr && is_index && at < values->size() ? Names{(*values)[at]} : Names();
}

}  // namespace

struct Variables::Expansion {
  Names fields;
  bool is_open = false;  ///< more text joins the last field
  std::size_t bytes = 0;

  void append(std::string_view text) {
    if (!std::exchange(is_open, true)) fields.emplace_back();
    fields.back() += text;
    check_size(bytes += text.size() + 1);
  }

  void append(const Names& values, bool splits) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i > 0) is_open = false;
      if (!splits) {
        append(values[i]);
        continue;
      }
      for (const char& letter : values[i]) {
        if (is_among(letter, " \t\n")) {
          is_open = false;
        } else {
          append({&letter, 1});
        }
      }
    }
  }
};

std::size_t name_size(std::string_view text) {
  const auto* const end =
      std::ranges::find_if(text, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  return end - text.begin();
}

Variables::Variables(const std::map<std::string, std::string>& given) {
  for (const auto& [name, value] : given) {
    values_[name] = {value};
    given_.insert(name);
    exported.insert(name);
  }
}

Names Variables::fields(std::string_view word, int depth) { return expand(word, true, depth).fields; }

std::string Variables::text(std::string_view word, int depth) {
  return boost::join(expand(word, false, depth).fields, " ");
}

void Variables::set(const std::string& name, Names values) {
  if (given_.contains(name)) return;
  std::size_t bytes = 0;
  for (std::string& value : values) {
    if (name != "@") value = blamed_on(name, value);
    check_size(bytes += value.size() + 1);
  }
  values_[name] = std::move(values);
}

void Variables::unset(const std::string& name) {
  if (!given_.contains(name)) values_.erase(name);
}

const Names* Variables::find(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

void Variables::merge(const Variables& other, const std::string& doubt) {
  for (const auto& entry : other.values_) values_.try_emplace(entry.first);
  exported.insert(other.exported.begin(), other.exported.end());
  if (unread_file.empty()) unread_file = other.unread_file;
  for (auto& [name, values] : values_) {
    const Names others = other.find(name) == nullptr ? Names() : *other.find(name);
    if (values == others) continue;
    const Names ours = words_in(boost::join(values, " "));
    const Names theirs = words_in(boost::join(others, " "));
    const auto [our_rest, their_rest] = std::ranges::mismatch(ours, theirs);
    Names words(ours.begin(), our_rest);
    for (auto word = our_rest; word != ours.end(); ++word) words.push_back(*word + doubt);
    for (auto word = their_rest; word != theirs.end(); ++word) words.push_back(*word + doubt);
    set(name, std::max(values.size(), others.size()) > 1 ? words : Names{boost::join(words, " ")});
  }
}

Variables::Expansion Variables::expand(std::string_view word, bool splits, int depth) {
  if (depth > kDeepestExpansion) refuse("expansions are nested over {} deep", kDeepestExpansion);
  Expansion made;
  bool quoted = false;
  while (!word.empty()) {
    if (word[0] == '\'' && !quoted) {
      made.append(take_group(word));
    } else if (word[0] == '`') {
      made.append({substitution(take_group(word), depth + 1)}, splits && !quoted);
    } else if (word[0] == '$' && word.size() > 1 && (name_size(word.substr(1)) > 0 || is_among(word[1], "({[@*#?$!"))) {
      made.append(dollar(word, depth + 1), splits && !quoted);
    } else if (word[0] == '\\' && word.size() > 1 && (!quoted || is_among(word[1], "$`\"\\\n"))) {
      if (word[1] != '\n') made.append(word.substr(1, 1));
      word.remove_prefix(2);
    } else if (word[0] == '"') {
      if (!quoted && word.starts_with("\"\"")) made.append("");
      quoted = !quoted;
      word.remove_prefix(1);
    } else {
      made.append(word.substr(0, 1));
      word.remove_prefix(1);
    }
  }
  return made;
}

Names Variables::dollar(std::string_view& rest, int depth) {
  rest.remove_prefix(1);
  if (rest[0] == '{') return parameter(take_group(rest), depth);
  if (rest[0] == '[' || rest.starts_with("((")) return {arithmetic(text(take_group(rest), depth))};
  if (rest[0] == '(') return {substitution(take_group(rest), depth)};
  const std::size_t size = is_among(rest[0], "0123456789@*#?$!") ? 1 : name_size(rest);
  return parameter(std::exchange(rest, rest.substr(size)).substr(0, size), depth);
}

Names Variables::parameter(std::string_view inside, int depth) {
  if (inside == "@" || inside == "*") return find("@") == nullptr ? Names() : *find("@");
  if (inside == "#") return {std::to_string(parameter("@", depth).size())};
  if (inside.starts_with('#') && inside.ends_with("[@]") && inside[1] != '#') {
    const std::string name(inside.substr(1, inside.size() - 4));
    const bool is_known = find(name) != nullptr && !is_unknown(boost::join(*find(name), ""));
    return {is_known ? std::to_string(find(name)->size()) : unknown("the length of " + name)};
  }
  const std::string name(inside.substr(0, name_size(inside)));
  if (name.empty()) return {unknown(fmt::format("the value of ${{{}}}", inside))};
  std::string_view modifier = inside.substr(name.size());
  const std::string index = modifier.starts_with('[') ? text(take_group(modifier), depth) : "0";
  if (index == "@" || index == "*") return modified(name, modifier, find(name), depth);
  const bool is_argument = find(name) == nullptr && is_among(name[0], "123456789");
  const std::string position = arithmetic(is_argument ? name + "-1" : index);
  const Names values = element(find(is_argument ? "@" : name), position);
  return modified(name, modifier, values.empty() ? nullptr : &values, depth);
}

Names Variables::modified(const std::string& name, std::string_view modifier, const Names* values, int depth) {
  if (values == nullptr && !unread_file.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0) {
    return {unknown(fmt::format("${}{}{})", name, kFromMissingFile, unread_file))};
  }
  Names value = values == nullptr ? Names{unknown("$" + name)} : *values;
  const std::string joined = boost::join(value, " ");
  const bool has_colon = modifier.starts_with(':');
  const bool is_missing = values == nullptr || (has_colon && joined.empty());
  const std::string_view rest = modifier.substr(has_colon ? 1 : 0);
  if (modifier.empty() || rest.starts_with('?')) return value;
  if (rest.starts_with('+')) return is_missing ? Names() : Names{text(rest.substr(1), depth)};
  if (rest.starts_with('-') || rest.starts_with('=')) {
    if (!is_missing) return value;
    const std::string fallback = text(rest.substr(1), depth);
    if (rest[0] == '=') set(name, {fallback});
    return {fallback};
  }
  if (is_unknown(joined)) return value;
  if (modifier == ",,") return {boost::to_lower_copy(joined)};
  if (modifier == "^^") return {boost::to_upper_copy(joined)};
  return {unknown(fmt::format("the value of ${{{}{}}}", name, modifier))};
}

/// `expr` is arithmetic under another name. No other command's output is known.
std::string Variables::substitution(std::string_view command, int depth) {
  if (command.starts_with("expr ")) return arithmetic(text(command.substr(5), depth));
  return unknown(fmt::format("the output of `{}`", without_unknowns(command)));
}

}  // namespace shardlab::frameworks
