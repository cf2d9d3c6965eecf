// Changes single values in the text of a YAML or JSON map, and keeps every other byte.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "io/document.h"
#include "io/text_file.h"

namespace shardlab::emitting {

using Json = nlohmann::ordered_json;

class DocumentEdit {
 public:
  /// `origin` names the text in refusals.
  DocumentEdit(std::string text, std::string origin);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// Nothing for a value that is absent or null.
  [[nodiscard]] std::optional<Value> find(const Names& path) const;

  /// A value that means the same already keeps its spelling. A new key comes last in its map.
  void set(const Names& path, const Json& value);
  void remove(const Names& path);

  /// Whether the text is YAML that has room for comments.
  [[nodiscard]] bool takes_comments() const;
  [[nodiscard]] bool has_line(const std::string& start) const;
  /// Replaces the rest of the line that starts so, or adds the line at the end.
  void set_line(const std::string& start, const std::string& rest);

 private:
  [[nodiscard]] std::size_t find_line(const std::string& start) const;
  void replace(std::size_t begin, std::size_t end, std::string with);

  std::string text_;
  std::string origin_;
};

/// A scalar that reads as a number or a switch becomes one.
Json json_from(const Value& value);
std::string dumped(const Json& json, int indent = -1);

}  // namespace shardlab::emitting
