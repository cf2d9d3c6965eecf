// Settings of a user's file that the emulated job leaves out. docs/reference/import.md describes the kinds.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "shardlab/errors.h"

namespace shardlab {

/// How the real job, which has the setting, differs from the emulated one.
enum class Difference : std::uint8_t {
  faster,
  slower,
  other_time,    ///< faster or slower
  other_values,  ///< its loss differs, and its time and memory do not
  less_memory,   ///< so a job that does not fit here is refused, if that could be why
  more_memory,   ///< so a job that fits here is refused, likewise
  other_job,     ///< another model, objective or layout, which is refused whatever the verdict
};

inline constexpr std::array<std::string_view, 7> kDifferenceNames = {
    "faster", "slower", "other_time", "other_values", "less_memory", "more_memory", "other_job"};

inline constexpr double kUnboundedShare = std::numeric_limits<double>::infinity();

struct Unmodelled {
  std::string setting;  ///< its name as the file spells it, with no value: "--swap-attention", "use_galore"
  Difference difference = Difference::other_job;
  std::string does;  ///< a clause that follows the name: "keeps attention's saved tensors on the host"
  /// Of a difference in memory: the most that it can be, as a share of the emulated peak.
  double most_share = kUnboundedShare;
  InputPlace place;
  std::int64_t most_bytes = 0;  ///< in place of that share, where the bound is a size
  bool ignored = false;         ///< the user has accepted an answer without it

  /// What it does, and which way the figures err.
  [[nodiscard]] std::string effect() const;
  /// What --ignore takes: the name without its leading dashes.
  [[nodiscard]] std::string bare_name() const;
  /// Whatever the letter case, and with - and _ alike.
  [[nodiscard]] bool is_named(std::string_view name) const;
};

}  // namespace shardlab
