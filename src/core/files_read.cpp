#include "core/files_read.h"

#include <algorithm>
#include <mutex>
#include <set>

namespace shardlab {
namespace {

namespace fs = std::filesystem;

std::mutex read_files_mutex;
std::set<fs::path> read_files;

}  // namespace

void record_read(const fs::path& file) {
  std::error_code error;
  const std::scoped_lock lock(read_files_mutex);
  read_files.insert(fs::absolute(file, error));
}

std::vector<fs::path> files_read() {
  const std::scoped_lock lock(read_files_mutex);
  return {read_files.begin(), read_files.end()};
}

bool was_read(const fs::path& file) {
  std::error_code error;
  return std::ranges::any_of(files_read(), [&](const fs::path& read) { return fs::equivalent(read, file, error); });
}

}  // namespace shardlab
