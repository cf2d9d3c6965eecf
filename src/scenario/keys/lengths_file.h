// The user's own sample lengths: a list in the scenario, or a file of them.
#pragma once

#include "scenario/fine_tuning.h"
#include "scenario/keys/settings.h"

namespace shardlab {

inline constexpr int64_t kLongestSample = 1'000'000'000;
inline constexpr std::size_t kMostSamples = 2'000'000;

/// False for a list, also one typed as `512,300`.
bool names_lengths_file(const Setting& lengths);

/// At least one, each of a token or more, and none with a prompt past its end.
std::vector<SampleLength> read_lengths(const Setting& lengths, Names& notes);

}  // namespace shardlab
