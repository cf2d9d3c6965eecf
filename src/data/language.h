// The built-in language: a Markov chain whose entropy is known exactly.
//
// Every token has the same number of successors, taken with the same probabilities, so every transition has the same
// entropy whatever the chain has visited. The chain restarts from a uniform token at each block, which gives random
// access. The restarts are counted in the entropy.
#pragma once

#include <vector>

#include "core/random.h"
#include "data/token_source.h"

namespace shardlab {

class Language final : public TokenSource {
 public:
  static constexpr int64_t kMaxAlphabet = 64;
  static constexpr int64_t kBlockTokens = 1024;

  /// Uses the first kMaxAlphabet ids, or all of a smaller vocabulary.
  Language(std::uint64_t seed, int64_t vocab);

  void read(int64_t offset, std::span<std::int32_t> tokens) const override;
  [[nodiscard]] std::optional<double> entropy_nats() const override;

 private:
  [[nodiscard]] std::int32_t token_at(int64_t position, std::int32_t previous) const;

  RandomStream draws_;
  std::vector<std::int32_t> ring_;  ///< the alphabet, shuffled; token t is followed by ring_[t], ring_[t + 1], ...
  std::vector<double> odds_;        ///< of each successor
};

}  // namespace shardlab
