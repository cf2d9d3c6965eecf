#include "scenario/import/text_file.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <fstream>

#include "core/errors.h"
#include "core/units.h"
#include "scenario/document.h"

namespace shardlab::import {

std::string read_text(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream) refuse("{}: cannot be read: {}", printable(file.string()), std::generic_category().message(errno));
  std::string text;
  std::array<char, 4096> piece{};
  while (stream && std::ssize(text) < 4 * kMiB) {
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
