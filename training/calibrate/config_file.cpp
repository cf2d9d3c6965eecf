#include "training/calibrate/config_file.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "core/lists.h"
#include "core/shipped.h"
#include "io/text_file.h"

namespace shardlab::calibrate {
namespace {

namespace fs = std::filesystem;

std::string code_of(const std::string& line) { return line.substr(0, line.find('#')); }

/// Adds an empty line for "section.name" at the end of its section, and returns the line's index.
std::size_t add_line(Names& lines, const std::string& key) {
  const Names parts = split(key, ".");
  ensure(parts.size() == 2, "{} cannot be added to a file", key);
  std::ranges::replace(lines, parts[0] + ": {}", parts[0] + ":");
  auto last = std::ranges::find_if(
      lines, [&](const std::string& line) { return boost::trim_right_copy(code_of(line)) == parts[0] + ":"; });
  if (last == lines.end()) last = lines.insert(lines.end() - (lines.back().empty() ? 1 : 0), parts[0] + ":");
  while (last + 1 != lines.end() && last[1].starts_with(' ')) ++last;
  const auto added = lines.insert(last + 1, fmt::format("  {}:", parts[1]));
  return added - lines.begin();
}

}  // namespace

std::string ConfigFile::name() const { return is_preset() ? source : fs::path(source).stem().string(); }

Value ConfigFile::document() const { return parse_document(text, source); }

std::optional<Value> ConfigFile::find(const std::string& key) const {
  const Value root = document();
  const Value* value = &root;
  for (const std::string& part : split(key, ".")) {
    if (value->kind == Value::Kind::list) {
      const std::size_t index = std::stoul(part);
      value = index < value->children.size() ? &value->children[index] : nullptr;
    } else {
      value = value->kind == Value::Kind::map ? value->find(part) : nullptr;
    }
    if (value == nullptr) return std::nullopt;
  }
  return *value;
}

void ConfigFile::set(const std::string& key, const std::string& value) {
  const std::optional<Value> stated = find(key);
  Names lines = split(text, "\n");
  const std::size_t index = stated ? stated->line - 1 : add_line(lines, key);
  const std::string code = code_of(lines.at(index));
  if (std::ranges::count(code, ':') != 1 || code.find_first_of("{}") != std::string::npos) {
    refuse("{}:{}: put {} on a line of its own, so that it can be rewritten", printable(source), index + 1, key);
  }
  const std::string comment = lines[index].substr(code.size());
  const std::string entry = code.substr(0, code.find(':')) + ": " + value;
  lines[index] = comment.empty() ? entry : fmt::format("{:<{}} {}", entry, code.size() - 1, comment);
  text = boost::join(lines, "\n");
}

std::string source_of(const std::string& folder, const std::string& name_or_path, const fs::path& directory) {
  const std::optional<ShippedFile> preset = find_shipped(folder, name_or_path);
  return preset ? fs::path(preset->path).stem() : fs::absolute(directory / name_or_path).lexically_normal();
}

std::vector<ConfigFile> with_bases(const std::string& folder, const std::string& source) {
  std::vector<ConfigFile> files;
  for (std::string next = source; !next.empty();) {
    const std::optional<ShippedFile> preset = find_shipped(folder, next);
    files.push_back({folder, next, preset ? std::string(preset->text) : read_text(next)});
    const std::optional<Value> from = files.back().find("from");
    next = from ? source_of(folder, from->text(), fs::path(next).parent_path()) : "";
  }
  return files;
}

ConfigFile starting_values() {
  return {"calibration", "starting-values", std::string(find_shipped("calibration", "starting-values").value().text)};
}

std::optional<Value> starting_value(const ConfigFile& file, const std::string& key) {
  static const Value starts = starting_values().document();
  const Value* of_file = file.is_preset() ? starts.find(file.folder + "/" + file.source) : nullptr;
  return of_file != nullptr && of_file->find(key) != nullptr ? of_file->at(key) : file.find(key);
}

}  // namespace shardlab::calibrate
