#pragma once

#include <cstdint>

namespace shardlab {

using std::int64_t;

enum class AllocatorKind { caching, expandable };

struct AllocatorSettings {
  AllocatorKind kind = AllocatorKind::caching;
  int64_t capacity_bytes = 0;
  int64_t padding_bytes = 0;
  int64_t alignment_bytes = 0;  ///< of blocks of 2 MiB or more in expandable segments; zero for none
  int64_t max_split_bytes = 0;  ///< blocks of this size or more are oversize, and stay whole; zero for no limit
};

}  // namespace shardlab
