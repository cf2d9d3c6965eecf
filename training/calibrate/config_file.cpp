#include "training/calibrate/config_file.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "core/shipped.h"
#include "training/calibrate/text_file.h"

namespace shardlab::calibrate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMark = "fitted from ";
constexpr std::size_t kCommentColumn = 36;

const Value* find_key(const Value& document, const std::string& key) {
  const Value* value = &document;
  for (const std::string& part : split(key, ".")) {
    if (value->kind == Value::Kind::list) {
      const std::size_t index = std::stoul(part);
      value = index < value->children.size() ? &value->children[index] : nullptr;
    } else {
      value = value->kind == Value::Kind::map ? value->find(part) : nullptr;
    }
    if (value == nullptr) break;
  }
  return value;
}

/// "  rate: 18 GB/s  # fitted from 20 GB/s (assumed)"
struct Line {
  std::string code;
  std::optional<std::string> fitted_from;
  std::string comment;

  explicit Line(const std::string& text) : code(boost::trim_right_copy(text.substr(0, text.find('#')))) {
    if (text.find('#') != std::string::npos) comment = boost::trim_copy(text.substr(text.find('#') + 1));
    if (!comment.starts_with(kMark)) return;
    const std::size_t end = std::min(comment.find(" ("), comment.size());
    fitted_from = comment.substr(kMark.size(), end - kMark.size());
    comment = end == comment.size() ? "" : comment.substr(end + 2, comment.rfind(')') - end - 2);
  }

  [[nodiscard]] std::string written() const {
    std::string remark = comment;
    if (fitted_from) remark = fmt::format("{}{}{}", kMark, *fitted_from, comment.empty() ? "" : " (" + comment + ")");
    return remark.empty() ? code : fmt::format("{:<{}} # {}", code, kCommentColumn - 1, remark);
  }
};

/// Adds an empty line for "section.name" at the end of its section, and returns the line's index.
std::size_t add_line(Names& lines, const std::string& key) {
  const Names parts = split(key, ".");
  ensure(parts.size() == 2, "{} cannot be added to a file", key);
  std::ranges::replace(lines, parts[0] + ": {}", parts[0] + ":");
  auto last = std::ranges::find_if(lines, [&](const std::string& line) { return Line(line).code == parts[0] + ":"; });
  if (last == lines.end()) last = lines.insert(lines.end() - (lines.back().empty() ? 1 : 0), parts[0] + ":");
  while (last + 1 != lines.end() && last[1].starts_with(' ')) ++last;
  const auto added = lines.insert(last + 1, fmt::format("  {}:", parts[1]));
  return added - lines.begin();
}

}  // namespace

std::string ConfigFile::name() const { return is_preset() ? source : fs::path(source).stem().string(); }

Value ConfigFile::document() const { return parse_document(text, source); }

bool ConfigFile::states(const std::string& key) const { return find_key(document(), key) != nullptr; }

std::optional<std::string> ConfigFile::unfitted(const std::string& key) const {
  const Value root = document();
  const Value* value = find_key(root, key);
  if (value == nullptr) return std::nullopt;
  return Line(split(text, "\n").at(value->line - 1)).fitted_from.value_or(value->scalar);
}

void ConfigFile::set(const std::string& key, const std::string& value, const std::optional<std::string>& fitted_from) {
  const Value root = document();
  const Value* stated = find_key(root, key);
  Names lines = split(text, "\n");
  const std::size_t index = stated == nullptr ? add_line(lines, key) : stated->line - 1;
  Line line(lines.at(index));
  if (std::ranges::count(line.code, ':') != 1 || line.code.find_first_of("{}") != std::string::npos) {
    refuse("{}:{}: put {} on a line of its own, so that it can be rewritten", printable(source), index + 1, key);
  }
  line.code = line.code.substr(0, line.code.find(':')) + ": " + value;
  line.fitted_from = fitted_from;
  lines[index] = line.written();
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
    files.push_back({folder, next, preset ? std::string(preset->text) : boost::join(read_lines(next).lines, "\n")});
    const Value document = files.back().document();
    const Value* from = find_key(document, "from");
    next = from == nullptr ? "" : source_of(folder, from->text(), fs::path(next).parent_path());
  }
  return files;
}

}  // namespace shardlab::calibrate
