#include "model/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shardlab {
namespace {

/// Llama 3.1 slows the waves that are longer than its first context, keeps the short ones, and blends between.
double kept_by_llama3(double frequency, const RopeScaling& scaling) {
  const double turns = static_cast<double>(scaling.original_positions) * frequency / (2 * std::numbers::pi);
  return std::clamp((turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor), 0.0, 1.0);
}

/// YaRN (Peng et al., 2023) does likewise, but blends by a pair's number.
double kept_by_yarn(double pair, double pairs, double theta, const RopeScaling& scaling) {
  const auto pair_with = [&](double turns) {
    return pairs * std::log(static_cast<double>(scaling.original_positions) / (2 * std::numbers::pi * turns)) /
           std::log(theta);
  };
  const double fast = pair_with(scaling.beta_fast);
  const double slow = pair_with(scaling.beta_slow);
  const double first = std::max(0.0, scaling.truncate ? std::floor(fast) : fast);
  const double last = std::min(2 * pairs - 1, scaling.truncate ? std::ceil(slow) : slow);
  return 1 - std::clamp((pair - first) / (last == first ? 0.001 : last - first), 0.0, 1.0);
}

double yarn_gain(const RopeScaling& scaling, double mscale) { return 1 + 0.1 * mscale * std::log(scaling.factor); }

}  // namespace

std::vector<double> rope_frequencies(const Rope& rope, int64_t pairs, int64_t seq) {
  std::vector<double> frequencies(pairs);
  for (int64_t index = 0; index < pairs; ++index) {
    const auto pair = static_cast<double>(index);
    double& frequency = frequencies[index] = std::pow(rope.theta, -pair / static_cast<double>(pairs));
    if (!rope.scaling) continue;
    const RopeScaling& scaling = *rope.scaling;
    const auto blend = [&](double kept) { frequency *= kept + (1 - kept) / scaling.factor; };
    switch (scaling.type) {
      case RopeScalingType::llama3: blend(kept_by_llama3(frequency, scaling)); break;
      case RopeScalingType::linear: blend(0); break;
      case RopeScalingType::yarn: blend(kept_by_yarn(pair, static_cast<double>(pairs), rope.theta, scaling)); break;
      case RopeScalingType::longrope:
        frequency /= (seq > scaling.original_positions ? scaling.long_factor : scaling.short_factor).at(index);
    }
  }
  return frequencies;
}

double rope_magnitude(const Rope& rope) {
  if (!rope.scaling) return 1;
  const RopeScaling& scaling = *rope.scaling;
  if (scaling.attention_factor > 0) return scaling.attention_factor;
  if (scaling.type == RopeScalingType::longrope) {
    return std::sqrt(1 + std::log(scaling.factor) / std::log(static_cast<double>(scaling.original_positions)));
  }
  if (scaling.type != RopeScalingType::yarn) return 1;
  if (scaling.mscale == 0 || scaling.mscale_all_dim == 0) return yarn_gain(scaling, 1);
  return yarn_gain(scaling, scaling.mscale) / yarn_gain(scaling, scaling.mscale_all_dim);
}

double latent_score_gain(const Rope& rope) {
  return rope.scaling ? std::pow(yarn_gain(*rope.scaling, rope.scaling->mscale_all_dim), 2) : 1;
}

}  // namespace shardlab
