// Mistakes that a scenario makes on purpose. docs/tasks/lessons.md describes them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace shardlab {

enum class PitfallKind : std::uint8_t {
  large_activations,
  overflow_flag_unread,
  clip_before_unscale,
  local_norm,
  mean_of_means,
  no_master_weights,
  fp16_accumulation,
  overflow_not_shared,
  rank_seeds,
  unclipped_copies,
  idle_experts_skip,
  unsharded_data,
  missed_all_reduce,
  weights_only_resume,
  whole_layer_shards,
  ai_cpu_fallback,
  fixed_tile,
};

inline constexpr std::array<std::string_view, 17> kPitfallNames = {
    "large_activations", "overflow_flag_unread", "clip_before_unscale", "local_norm",
    "mean_of_means",     "no_master_weights",    "fp16_accumulation",   "overflow_not_shared",
    "rank_seeds",        "unclipped_copies",     "idle_experts_skip",   "unsharded_data",
    "missed_all_reduce", "weights_only_resume",  "whole_layer_shards",  "ai_cpu_fallback",
    "fixed_tile"};

constexpr std::string_view name_of(PitfallKind kind) { return kPitfallNames.at(static_cast<std::size_t>(kind)); }

struct Pitfall {
  PitfallKind kind = PitfallKind::large_activations;
  double factor = 1;       ///< of large_activations
  std::string op;          ///< of ai_cpu_fallback
  std::int64_t bytes = 0;  ///< of fixed_tile
};

}  // namespace shardlab
