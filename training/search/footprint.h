// The bytes that a program has allocated, with no allocator. An allocator only adds to them.
#pragma once

#include "program/program.h"

namespace shardlab::search {

/// What a stretch of a program does to the bytes allocated on a card.
struct Footprint {
  int64_t net_bytes = 0;
  int64_t peak_bytes = 0;  ///< above the start

  void append(const Footprint& next) {
    peak_bytes = std::max(peak_bytes, net_bytes + next.peak_bytes);
    net_bytes += next.net_bytes;
  }
};

Footprint footprint_of(const Program& program, const Block& block);

/// Of each stage, over the set-up and two steps.
std::vector<int64_t> peak_bytes_by_stage(const Program& program);

}  // namespace shardlab::search
