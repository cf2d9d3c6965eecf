#include "training/checkpoint/stored_file.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <vector>

#include "core/files_read.h"
#include "core/units.h"
#include "io/mapped_file.h"
#include "io/text_file.h"

namespace shardlab::checkpoint {
namespace {

namespace fs = std::filesystem;

void for_each_block(const fs::path& file, const std::function<void(std::string_view)>& take) {
  read_stored(file, [&](const Descriptor& descriptor) {
    std::vector<char> room(64 * kKiB);
    while (const std::size_t count = descriptor.read(room)) take({room.data(), count});
  });
}

}  // namespace

void read_stored(const fs::path& file, const std::function<void(const Descriptor&)>& read) {
  std::error_code error;
  if (fs::symlink_status(file, error).type() == fs::file_type::not_found) {
    throw Damaged(fmt::format("{} is missing", file.filename().string()));
  }
  try {
    if (!fs::is_regular_file(file)) throw UnreadableFile(file, "it is not a file, nor a link to one");
    record_read(file);
    read(Descriptor(file, O_RDONLY));
  } catch (const fs::filesystem_error& failure) {
    throw UnreadableFile(file, failure.code().message());
  }
}

std::string read_stored_text(const fs::path& file) {
  std::string bytes;
  for_each_block(file, [&](std::string_view block) {
    bytes += block;
    if (std::ssize(bytes) <= kGiB) return;
    throw Damaged(fmt::format("{} is over {}", file.filename().string(), format_bytes(kGiB)));
  });
  return decode_text(bytes);
}

Checksum checksum_of_stored(const fs::path& file) {
  Checksum sum;
  for_each_block(file, [&](std::string_view block) { sum = joined(sum, checksum_of(block)); });
  return sum;
}

}  // namespace shardlab::checkpoint
