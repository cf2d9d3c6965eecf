#pragma once

#include <cstring>

#include "collectives/transport/processes.h"

namespace shardlab {

/// Every process's items, by rank.
template <typename Item>
std::vector<Item> share(Processes& processes, const std::vector<Item>& own) {
  static_assert(std::is_trivially_copyable_v<Item>);
  std::vector<Item> all;
  for (const std::string& bytes :
       processes.share({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(Item)})) {
    for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(Item)) {
      std::memcpy(static_cast<void*>(&all.emplace_back()), &bytes[offset], sizeof(Item));
    }
  }
  return all;
}

}  // namespace shardlab
