#include "training/calibrate/text_file.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string.hpp>
#include <fstream>

#include "core/errors.h"
#include "core/files_read.h"
#include "core/units.h"

namespace shardlab::calibrate {
namespace {

constexpr std::size_t kMostBytes = 256 * kMiB;

std::string read_bytes(const std::filesystem::path& path) {
  const std::string name = printable(path.string());
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) refuse("{}: is a folder; name the files in it", name);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) refuse("{}: cannot be read: {}", name, std::generic_category().message(errno));
  record_read(path);
  std::string bytes;
  std::array<char, 64 * kKiB> block{};
  while (stream.read(block.data(), block.size()).gcount() > 0) {
    const std::string_view part(block.data(), stream.gcount());
    if (bytes.empty() && part.substr(0, kKiB).find('\0') != std::string::npos) {
      refuse("{}: is not plain text; unpack it, or save it as UTF-8", name);
    }
    bytes += part;
    if (bytes.size() > kMostBytes) refuse("{}: is over the limit of {}; cut it short", name, format_bytes(kMostBytes));
  }
  return bytes;
}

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

std::string TextFile::place(std::size_t index) const {
  return fmt::format("{}:{}", printable(path.string()), index + 1);
}

Value TextFile::value(std::size_t index, const std::string& name, const std::string& text) const {
  return {.kind = Value::Kind::scalar,
          .scalar = boost::trim_copy(text),
          .path = name,
          .origin = path.string(),
          .line = static_cast<int>(index) + 1};
}

TextFile read_lines(const std::filesystem::path& path) {
  std::string text = read_bytes(path);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  boost::replace_all(text, "\r\n", "\n");
  TextFile file{path, split(text, "\r\n")};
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
