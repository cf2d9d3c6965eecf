#include "io/shipped_document.h"

#include <map>
#include <mutex>

namespace shardlab {

const Value& shipped_document(const ShippedFile& file) {
  static std::mutex mutex;
  static std::map<std::string_view, Value> by_path;
  const std::scoped_lock lock(mutex);
  if (const auto found = by_path.find(file.path); found != by_path.end()) return found->second;
  return by_path.emplace(file.path, parse_document(file.text, std::string(file.path))).first->second;
}

}  // namespace shardlab
