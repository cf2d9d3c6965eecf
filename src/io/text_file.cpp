#include "io/text_file.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <fstream>

#include "core/errors.h"
#include "core/files_read.h"
#include "core/units.h"
#include "io/document.h"

namespace shardlab::import {

constexpr int64_t kMostBytes = 4 * kMiB;

void require_read_whole(const std::filesystem::path& file) {
  std::error_code error;
  if (const auto bytes = std::filesystem::file_size(file, error); !error && bytes > kMostBytes) {
    refuse("{}: is over {}, the limit for a launch script", printable(file.string()), format_bytes(kMostBytes));
  }
}

std::string read_text(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) refuse("{}: cannot be read: {}", printable(file.string()), std::generic_category().message(errno));
  record_read(file);
  std::string text;
  std::array<char, 4096> piece{};
  while (stream && std::ssize(text) < kMostBytes) {
    stream.read(piece.data(), piece.size());
    text.append(piece.data(), static_cast<std::size_t>(stream.gcount()));
  }
  // UTF-16, which the YAML parser decodes, is left whole.
  if (text.find('\0') != std::string::npos) return text;
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace shardlab::import
