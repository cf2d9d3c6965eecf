// What `shardlab decode` answers. docs/internals/decoding.md describes the model.
#pragma once

#include <array>
#include <string_view>

#include "scenario/scenario.h"
#include "shardlab/results.h"

namespace shardlab {

enum class DecodeBound : std::uint8_t { memory, compute, link, host };

inline constexpr std::array<std::string_view, 4> kBoundNames = {"memory", "compute", "link", "host"};

constexpr std::string_view name_of(DecodeBound bound) { return kBoundNames.at(static_cast<std::size_t>(bound)); }

struct DecodeEstimate {
  Scenario job;  ///< as decoding_job() gives it
  int64_t parameters = 0;
  bool fits = false;
  double step_s = 0;
  double tokens_per_s = 0;          ///< of one replica, over all its requests
  double ceiling_tokens_per_s = 0;  ///< likewise, if HBM ran at its nominal rate and nothing else took time
  int64_t read_bytes = 0;           ///< in a step, by one card of each stage
  /// What each would take of a step alone. The host's includes each kernel's launch on the card.
  std::array<double, 4> bound_s{};
  DecodeBound bound = DecodeBound::memory;
  MemoryBytes memory;  ///< its buffers leave the cache out
  int64_t kv_cache_bytes = 0;
  int64_t largest_batch = 0;    ///< that fits at this context; 0 if none does
  int64_t longest_context = 0;  ///< likewise at this batch, up to the most that a scenario or the model takes
  std::vector<std::string> notes;
};

/// Throws InputError.
DecodeEstimate estimate_decoding(const Scenario& scenario);

}  // namespace shardlab
