#include "io/text_file.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <fstream>
#include <limits>

#include "core/errors.h"
#include "core/files_read.h"
#include "core/units.h"
#include "io/document.h"
#include "io/text_sources.h"

namespace shardlab {
namespace {

std::string read_head(const std::filesystem::path& file, int64_t count) {
  if (const TextSource* source = find_text_source(file)) return source->text().substr(0, count);
  const std::string name = printable(file.string());
  std::error_code error;
  if (std::filesystem::is_directory(file, error)) refuse("{}: is a folder; expected a file", name);
  std::ifstream stream(file, std::ios::binary);
  std::string bytes;
  for (std::array<char, 4 * kKiB> block{}; stream && std::ssize(bytes) < count;) {
    bytes.append(block.data(), stream.read(block.data(), block.size()).gcount());
  }
  if (!stream && !stream.eof()) refuse("{}: cannot be read: {}", name, std::generic_category().message(errno));
  record_read(file);
  return bytes;
}

/// Only the start is checked, because a log on a network file system may have holes of zeros later on.
std::string plain_text(const std::filesystem::path& file, std::string_view bytes) {
  std::string text = decode_text(bytes);
  if (text.find('\0') < kKiB) refuse("{}: is not plain text; unpack it, or save it as UTF-8", printable(file.string()));
  return text;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  const auto size = static_cast<std::int32_t>(bytes.size());
  std::int32_t mark = 0;
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status);
  static_assert(U_CHARSET_IS_UTF8, "with no mark the encoding is null, which must mean UTF-8 in every locale");
  std::string text;
  icu::UnicodeString(bytes.data() + mark, size - mark, encoding).toUTF8String(text);
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
}

std::string read_text(const std::filesystem::path& file) { return plain_text(file, read_head(file, kHeadBytes)); }

void require_read_whole(const std::filesystem::path& file) {
  std::error_code error;
  const TextSource* source = find_text_source(file);
  const auto bytes = source != nullptr ? source->text().size() : std::filesystem::file_size(file, error);
  if (!error && bytes > kHeadBytes) {
    refuse("{}: is over {}, the limit for a launch script", printable(file.string()), format_bytes(kHeadBytes));
  }
}

std::string read_text(const std::filesystem::path& file, int64_t limit_bytes, std::string_view kind) {
  const std::string bytes = read_head(file, limit_bytes + 1);
  if (std::ssize(bytes) > limit_bytes) {
    refuse("{}: is over {}, the limit for {}", printable(file.string()), format_bytes(limit_bytes), kind);
  }
  return plain_text(file, bytes);
}

std::string file_bytes(const std::filesystem::path& file) {
  const std::string name = printable(file.string());
  std::string bytes = read_head(file, std::numeric_limits<int64_t>::max());
  if (bytes.empty()) refuse("{}: cannot be read again, to be changed; pass a file", name);
  if (bytes.find('\0') != std::string::npos) refuse("{}: is not UTF-8 text, so it cannot be changed; save it so", name);
  return bytes;
}

}  // namespace shardlab
