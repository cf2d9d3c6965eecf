#include "logs/line_stream.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "core/errors.h"
#include "core/files_read.h"
#include "core/units.h"
#include "core/watched_work.h"

namespace shardlab::logs {
namespace {

constexpr std::size_t kLongestLineBytes = 64 * kKiB;
constexpr unsigned kChunkBytes = 256 * kKiB;

void refuse_archive(std::string_view start, const std::string& name) {
  using namespace std::string_view_literals;
  constexpr std::size_t kTarMagicAt = 257;
  const auto is_signed = [&](std::string_view magic) { return start.starts_with(magic); };
  if (std::ranges::any_of(std::array{"PK\3\4"sv, "BZh9"sv, "\3757zXZ"sv, "\x28\xB5\x2F\xFD"sv}, is_signed) ||
      start.substr(std::min(kTarMagicAt, start.size())).starts_with("ustar")) {
    refuse("{}: is an archive; unpack it and name the folder, or pipe its text to `-`", name);
  }
}

}  // namespace

void LineSplitter::add(std::string_view bytes) {
  std::size_t newline = bytes.find('\n');
  for (std::size_t start = 0; start < bytes.size();) {
    if (newline < start) newline = bytes.find('\n', start);
    const std::string_view line = bytes.substr(start, std::min(newline - start, kLongestLineBytes));
    const std::string_view text = line.substr(0, line.find('\r'));
    start += text.size();
    const bool is_ended = start < bytes.size() && (bytes[start] == '\r' || bytes[start] == '\n');
    if (is_ended && unfinished_.empty()) {
      if (!text.empty()) visit_(text, number_);
    } else {
      unfinished_ += text;
      if (is_ended) finish();
    }
    if (is_ended && bytes[start++] == '\n') ++number_;
    if (unfinished_.size() < kLongestLineBytes) continue;
    // So long a line is JSON with no line ends, if it is anything, and is cut between its objects.
    const std::size_t brace = unfinished_.rfind('}');
    const std::size_t cut = brace == std::string::npos ? unfinished_.size() : brace + 1;
    visit_(std::string_view(unfinished_).substr(0, cut), number_);
    unfinished_.erase(0, cut);
  }
}

void LineSplitter::finish() {
  if (!unfinished_.empty()) visit_(unfinished_, number_);
  unfinished_.clear();
}

bool stream_lines(const std::string& file, const LineVisitor& visit) {
  const bool is_piped = file == kStandardInput;
  const std::string name = is_piped ? "standard input" : printable(file);
  // zlib passes through what is not gzip.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(
      is_piped ? gzdopen(::dup(STDIN_FILENO), "rb") : gzopen(file.c_str(), "rb"), gzclose);
  if (!stream) refuse("{}: cannot be read: {}", name, std::generic_category().message(errno));
  record_read(is_piped ? "/dev/stdin" : file);

  LineSplitter lines(visit);
  std::string chunk(kChunkBytes, '\0');
  const char* encoding = nullptr;
  bool is_first = true;
  for (int count = 0; (count = gzread(stream.get(), chunk.data(), kChunkBytes)) > 0; is_first = false) {
    std::int32_t mark = 0;
    if (is_first) {
      refuse_archive({chunk.data(), static_cast<std::size_t>(count)}, name);
      UErrorCode status = U_ZERO_ERROR;
      encoding = ucnv_detectUnicodeSignature(chunk.data(), count, &mark, &status);
    }
    std::string_view text(chunk.data() + mark, count - mark);
    std::string decoded;
    if (encoding != nullptr) text = icu::UnicodeString(text.data(), count - mark, encoding).toUTF8String(decoded);
    lines.add(text);
    advance_progress("reading", count);
  }
  lines.finish();
  int status = Z_OK;
  gzerror(stream.get(), &status);
  if (status == Z_ERRNO) refuse("{}: cannot be read: {}", name, std::generic_category().message(errno));
  if (status != Z_OK && status != Z_BUF_ERROR) refuse("{}: its gzip data is damaged", name);
  return status == Z_OK;
}

}  // namespace shardlab::logs
