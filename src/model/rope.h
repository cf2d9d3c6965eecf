// Rotary position embeddings (Su et al., 2021), and the ways in which models stretch them to longer contexts.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

namespace shardlab {

enum class RopeScalingType { llama3, linear, yarn, longrope };

/// The members are named as in transformers' `rope_parameters`.
struct RopeScaling {
  double factor = 1;
  double low_freq_factor = 1;
  double high_freq_factor = 1;
  int64_t original_positions = 0;
  RopeScalingType type = RopeScalingType::llama3;
  double beta_fast = 32;
  double beta_slow = 1;
  bool truncate = true;
  double mscale = 0;  ///< this and the next two are 0 where they are not given
  double mscale_all_dim = 0;
  double attention_factor = 0;
  std::vector<double> short_factor;
  std::vector<double> long_factor;

  auto operator<=>(const RopeScaling&) const = default;
};

struct Rope {
  double theta = 10000;
  std::optional<RopeScaling> scaling;
  int64_t width = 0;              ///< of the channels of a head that turn; 0 is all
  bool pairs_neighbours = false;  ///< otherwise channel i turns with i + width / 2

  auto operator<=>(const Rope&) const = default;
};

/// The radians by which each of `pairs` turns from one position to the next, in sequences of `seq` tokens.
std::vector<double> rope_frequencies(const Rope& rope, int64_t pairs, int64_t seq);

/// What the cosines and sines are multiplied by.
double rope_magnitude(const Rope& rope);

/// What DeepSeek's attention scores are multiplied by under YaRN.
double latent_score_gain(const Rope& rope);

}  // namespace shardlab
