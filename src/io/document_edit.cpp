// yaml-cpp reports neither where a value ends nor its comments, so Scanner finds the entries in the text. It sees only
// text that the parser has accepted.
#include "io/document_edit.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"

namespace shardlab::emitting {
namespace {

constexpr std::size_t kNone = std::string::npos;
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

struct Entry {
  std::string key;
  std::size_t begin = 0;
  std::size_t colon = 0;
  std::size_t value = 0;
  std::size_t end = 0;  ///< of the value, before any comment
};

struct Map {
  std::size_t begin = 0;
  bool is_flow = false;  ///< in braces
  std::vector<Entry> entries;
};

class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  [[nodiscard]] Map root() const {
    std::size_t at = skip_blanks(first());
    while (text_.substr(at).starts_with("---") || letter(at) == '%') {
      at = skip_blanks(letter(at) == '%' ? line_end(at) : at + 3);
    }
    return map_at(at, text_.size());
  }

  [[nodiscard]] Map map_at(std::size_t at, std::size_t end) const {
    if (letter(at) == '&') at = skip_blanks(std::min(text_.find_first_of(" \r\n", at), end));
    Map map{at, letter(at) == '{'};
    at = map.is_flow ? skip_blanks(at + 1) : at;
    while (at < end && letter(at) != '}' && !text_.substr(at).starts_with("...")) {
      const bool is_quoted = letter(at) == '"' || letter(at) == '\'';
      const std::size_t colon = text_.find(':', is_quoted ? quote_end(at) : at);
      if (colon >= end) break;
      Entry entry{boost::trim_copy_if(std::string(text_.substr(at, colon - at)), boost::is_any_of("\"' \t\r\n")), at,
                  colon};
      entry.value = skip_blanks(colon + 1);
      if (!map.is_flow && !belongs_to(entry.value, entry)) {
        entry.value = entry.end = colon + 1;
      } else {
        entry.end = map.is_flow ? piece_end(entry.value, true) : block_end(entry);
      }
      map.entries.push_back(entry);
      at = skip_blanks(entry.end);
      if (letter(at) == ',') at = skip_blanks(at + 1);
    }
    return map;
  }

  [[nodiscard]] std::size_t line_begin(std::size_t at) const {
    const std::size_t before = at == 0 ? kNone : text_.find_last_of("\r\n", at - 1);
    return before == kNone ? first() : before + 1;
  }
  [[nodiscard]] std::size_t line_end(std::size_t at) const {
    return std::min(text_.find_first_of("\r\n", at), text_.size());
  }
  /// The blanks that open the line.
  [[nodiscard]] std::string indent(std::size_t at) const {
    const std::size_t begin = line_begin(at);
    return std::string(text_.substr(begin, text_.find_first_not_of(" \t", begin) - begin));
  }
  [[nodiscard]] bool opens_line(std::size_t at) const { return line_begin(at) + indent(at).size() == at; }

  /// Skips comments too.
  [[nodiscard]] std::size_t skip_blanks(std::size_t at) const {
    while (true) {
      at = std::min(text_.find_first_not_of(" \t\r\n", at), text_.size());
      if (letter(at) != '#') return at;
      at = line_end(at);
    }
  }

 private:
  [[nodiscard]] std::size_t first() const { return text_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; }
  [[nodiscard]] char letter(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  [[nodiscard]] bool opens_comment(std::size_t at) const {
    return letter(at) == '#' && boost::is_any_of(" \t\r\n")(letter(at - 1));
  }

  [[nodiscard]] std::size_t quote_end(std::size_t at) const {
    const char quote = text_[at];
    for (++at; at < text_.size(); ++at) {
      const bool escapes = quote == '"' ? text_[at] == '\\' : text_[at] == quote && letter(at + 1) == quote;
      if (escapes) {
        ++at;
      } else if (text_[at] == quote) {
        return at + 1;
      }
    }
    return text_.size();
  }

  /// The end of a quoted string, of a list or map in brackets, or of one line's plain scalar.
  [[nodiscard]] std::size_t piece_end(std::size_t at, bool in_flow) const {
    if (letter(at) == '"' || letter(at) == '\'') return quote_end(at);
    if (letter(at) == '{' || letter(at) == '[') {
      for (at = skip_blanks(at + 1); at < text_.size() && text_[at] != '}' && text_[at] != ']';) {
        at = skip_blanks(text_[at] == ',' || text_[at] == ':' ? at + 1 : piece_end(at, true));
      }
      return std::min(at + 1, text_.size());
    }
    std::size_t end = at;
    for (const std::size_t stop = line_end(at); at < stop && !opens_comment(at); ++at) {
      const bool ends_key = text_[at] == ':' && boost::is_any_of(" \t\r\n")(letter(at + 1));
      if (in_flow && (ends_key || boost::is_any_of(",]}")(text_[at]))) break;
      if (text_[at] != ' ' && text_[at] != '\t') end = at + 1;
    }
    return end;
  }

  /// Whether the text at `at` is part of the entry's value. A list's items may have the same indent as their key.
  [[nodiscard]] bool belongs_to(std::size_t at, const Entry& entry) const {
    if (at >= text_.size()) return false;
    if (at < line_end(entry.colon)) return true;
    const std::size_t depth = indent(at).size();
    const std::size_t own = indent(entry.begin).size();
    return depth > own || (depth == own && text_.substr(at).starts_with("- "));
  }

  [[nodiscard]] std::size_t block_end(const Entry& entry) const {
    std::size_t end = entry.value;
    for (std::size_t at = end; belongs_to(at, entry); at = skip_blanks(end)) end = piece_end(at, false);
    return end;
  }

  std::string_view text_;
};

const Entry* entry_in(const Map& map, const std::string& key) {
  const auto found =
      std::ranges::find_if(map.entries, [&](const Entry& entry) { return boost::iequals(entry.key, key); });
  return found == map.entries.end() ? nullptr : &*found;
}

/// The map that holds the path's last key. Every map on the way must be there.
Map parent_of(const Scanner& scanner, const Names& path) {
  Map map = scanner.root();
  for (std::size_t depth = 0; depth + 1 < path.size(); ++depth) {
    const Entry* entry = entry_in(map, path[depth]);
    if (entry == nullptr) refuse("{} cannot be changed where it is written; spell it out", printable(path[depth]));
    map = scanner.map_at(entry->value, entry->end);
  }
  return map;
}

bool means_the_same(const Value& written, const Json& value) {
  if (value.is_boolean()) return boost::iequals(written.scalar, value.get<bool>() ? "true" : "false");
  return value.is_string() ? written.scalar == value.get<std::string>() : json_from(written) == value;
}

/// YAML 1.1 reads a bare 010, 1.10, 2025-01-31 or no as something else, and 1e-05 as text.
std::string yaml_scalar(const Json& value) {
  std::string text = dumped(value);
  if (value.is_number_float() && !boost::contains(text, ".")) text.insert(std::min(text.find('e'), text.size()), ".0");
  if (!value.is_string()) return text;
  const std::string plain = value.get<std::string>();
  const Names reserved = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
  const bool is_plain = !plain.empty() && (boost::is_alpha() || boost::is_any_of("/"))(plain.front()) &&
                        boost::all(plain, boost::is_alnum() || boost::is_any_of("._-+/,")) &&
                        std::ranges::count(reserved, boost::to_lower_copy(plain)) == 0;
  return is_plain ? plain : text;
}

/// The value as text. A map with several entries gets a line for each, if the entries around it have their own lines.
std::string spelled(const Json& value, const Map& map, const std::optional<std::string>& indent) {
  if (value.is_object() && value.size() > 1 && indent) {
    return boost::replace_all_copy(dumped(value, 2), "\n", "\n" + *indent + (map.is_flow ? "" : "  "));
  }
  if (value.is_structured()) return boost::replace_all_copy(dumped(value, 0), "\n", "");
  return map.is_flow && value.is_string() ? dumped(value) : yaml_scalar(value);
}

}  // namespace

DocumentEdit::DocumentEdit(std::string text, std::string origin) : text_(std::move(text)), origin_(std::move(origin)) {}

std::optional<Value> DocumentEdit::find(const Names& path) const {
  const Value document = parse_document(text_, origin_);
  const Value* value = &document;
  for (const std::string& name : path) {
    value = value != nullptr && value->kind == Value::Kind::map ? value->find(name) : nullptr;
  }
  return value == nullptr ? std::nullopt : std::optional(*value);
}

void DocumentEdit::set(const Names& path, const Json& value) {
  if (const auto written = find(path); written && means_the_same(*written, value)) return;
  const Names above(path.begin(), std::prev(path.end()));
  if (const auto holder = find(above); !above.empty() && (!holder || holder->kind != Value::Kind::map)) {
    return set(above, Json::object({{path.back(), value}}));
  }
  const Scanner scanner(text_);
  const Map map = parent_of(scanner, path);
  const std::string key = map.is_flow ? dumped(path.back()) : yaml_scalar(path.back());
  if (map.entries.empty()) {
    if (!map.is_flow) refuse("{}: {} cannot be added to an alias; spell it out", printable(origin_), path.back());
    return replace(map.begin + 1, map.begin + 1, key + ": " + spelled(value, map, std::nullopt));
  }
  const Entry& last = map.entries.back();
  const auto indent = scanner.opens_line(last.begin) ? std::optional(scanner.indent(last.begin)) : std::nullopt;
  const std::string text = spelled(value, map, indent);
  if (const Entry* entry = entry_in(map, path.back())) {
    const bool is_beside = entry->value < entry->end && entry->value < scanner.line_end(entry->colon);
    // An anchor stays, so that its aliases follow the value.
    const std::size_t named = text_.find_first_of(" \t\r\n", entry->value);
    if (is_beside && text_[entry->value] == '&' && named < entry->end) return replace(named, entry->end, " " + text);
    return is_beside ? replace(entry->value, entry->end, text) : replace(entry->colon + 1, entry->end, " " + text);
  }
  const std::size_t at = map.is_flow ? last.end : scanner.line_end(last.end);
  replace(at, at, fmt::format("{}{}{}: {}", map.is_flow ? "," : "", indent ? "\n" + *indent : " ", key, text));
}

void DocumentEdit::remove(const Names& path) {
  if (!find(path)) return;
  const Scanner scanner(text_);
  const Map map = parent_of(scanner, path);
  const Entry* entry = entry_in(map, path.back());
  if (entry == nullptr) refuse("{}: {} cannot be removed from an alias; spell it out", printable(origin_), path.back());
  if (!map.is_flow) {
    const std::size_t end = scanner.line_end(entry->end);
    return replace(scanner.line_begin(entry->begin), end + (text_.compare(end, 2, "\r\n") == 0 ? 2 : 1), "");
  }
  if (entry != &map.entries.back()) return replace(entry->begin, std::next(entry)->begin, "");
  replace(map.entries.size() == 1 ? entry->begin : std::prev(entry)->end, entry->end, "");
}

bool DocumentEdit::takes_comments() const { return !Scanner(text_).root().is_flow; }

bool DocumentEdit::has_line(const std::string& start) const { return find_line(start) != kNone; }

void DocumentEdit::set_line(const std::string& start, const std::string& rest) {
  if (const std::size_t at = find_line(start); at != kNone) {
    return replace(at + start.size(), Scanner(text_).line_end(at), rest);
  }
  const bool is_ended = text_.ends_with('\n') || text_.ends_with('\r');
  replace(text_.size(), text_.size(), (is_ended ? "" : "\n") + start + rest + "\n");
}

std::size_t DocumentEdit::find_line(const std::string& start) const {
  std::size_t at = text_.find(start);
  while (at != kNone && Scanner(text_).line_begin(at) != at) at = text_.find(start, at + 1);
  return at;
}

void DocumentEdit::replace(std::size_t begin, std::size_t end, std::string with) {
  if (const std::size_t first = text_.find_first_of("\r\n"); first != kNone && text_[first] == '\r') {
    boost::replace_all(with, "\n", text_.compare(first, 2, "\r\n") == 0 ? "\r\n" : "\r");
  }
  text_.replace(begin, end - begin, with);
}

Json json_from(const Value& value) {
  if (value.kind == Value::Kind::null) return nullptr;
  if (value.kind == Value::Kind::scalar) {
    const bool is_switch = boost::iequals(value.scalar, "true") || boost::iequals(value.scalar, "false");
    const Json parsed = Json::parse(is_switch ? boost::to_lower_copy(value.scalar) : value.scalar, nullptr, false);
    return parsed.is_number() || parsed.is_boolean() ? parsed : Json(value.scalar);
  }
  Json json = value.kind == Value::Kind::map ? Json::object() : Json::array();
  for (const Value& child : value.children) {
    (value.kind == Value::Kind::map ? json[child.key] : json.emplace_back()) = json_from(child);
  }
  return json;
}

std::string dumped(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace shardlab::emitting
