#include "training/calibrate/line_file.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/units.h"
#include "io/text_file.h"

namespace shardlab::calibrate {
namespace {

std::string without_colours(const std::string& line) {
  std::string plain;
  for (std::size_t at = 0; at < line.size();) {
    const std::size_t escape = std::min(line.find("\x1b[", at), line.size());
    plain.append(line, at, escape - at);
    at = std::min(line.find_first_not_of("0123456789;", escape + 2), line.size()) + 1;
  }
  return plain;
}

}  // namespace

Value LineFile::value(std::size_t index, const std::string& name, const std::string& text) const {
  return {.kind = Value::Kind::scalar,
          .scalar = boost::trim_copy(text),
          .path = name,
          .origin = path.string(),
          .line = static_cast<int>(index) + 1};
}

LineFile read_lines(const std::filesystem::path& path) {
  LineFile file{path, split(read_text(path, 256 * kMiB, "a file of measurements"), "\n")};
  for (std::string& line : file.lines) line = without_colours(line);
  return file;
}

Names split(const std::string& text, const char* separators) {
  Names parts;
  boost::split(parts, text, boost::is_any_of(separators));
  return parts;
}

Names words_of(const std::string& text) {
  Names words = split(text, " \t");
  std::erase(words, "");
  return words;
}

}  // namespace shardlab::calibrate
