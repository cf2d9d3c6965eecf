#include "core/files_read.h"

#include <algorithm>
#include <mutex>
#include <set>

namespace shardlab {
namespace {

namespace fs = std::filesystem;

struct Record {
  std::mutex mutex;
  std::set<fs::path> files;
};

Record& record() {
  static Record only;
  return only;
}

}  // namespace

void record_read(const fs::path& file) {
  std::error_code error;
  fs::path whole = fs::absolute(file, error);
  const std::scoped_lock lock(record().mutex);
  record().files.insert(std::move(whole));
}

std::vector<fs::path> files_read() {
  const std::scoped_lock lock(record().mutex);
  return {record().files.begin(), record().files.end()};
}

bool was_read(const fs::path& file) {
  std::error_code error;
  return std::ranges::any_of(files_read(), [&](const fs::path& read) { return fs::equivalent(read, file, error); });
}

}  // namespace shardlab
