#include "data/language.h"

#include <algorithm>
#include <numeric>

namespace shardlab {

Language::Language(std::uint64_t seed, int64_t vocab)
    : draws_(seed, "language.draws"), ring_(std::min(vocab, kMaxAlphabet)), odds_{0.6, 0.25, 0.1, 0.05} {
  // Fisher and Yates by hand, since std::shuffle differs between standard libraries.
  const RandomStream shuffle(seed, "language.ring");
  std::iota(ring_.begin(), ring_.end(), 0);
  for (std::size_t left = ring_.size(); left > 1; --left) std::swap(ring_[left - 1], ring_[shuffle.bits(left) % left]);

  odds_.resize(std::min(odds_.size(), ring_.size()));
  const double total = std::accumulate(odds_.begin(), odds_.end(), 0.0);
  for (double& odds : odds_) odds /= total;
}

std::int32_t Language::token_at(int64_t position, std::int32_t previous) const {
  if (position % kBlockTokens == 0) return ring_[draws_.bits(position) % ring_.size()];
  double draw = draws_.uniform(position);
  std::size_t successor = 0;
  for (; successor + 1 < odds_.size() && draw >= odds_[successor]; ++successor) draw -= odds_[successor];
  return ring_[(previous + successor) % ring_.size()];
}

void Language::read(int64_t offset, std::span<std::int32_t> tokens) const {
  std::int32_t token = 0;
  for (int64_t position = offset - offset % kBlockTokens; position < offset + std::ssize(tokens); ++position) {
    token = token_at(position, token);
    if (position >= offset) tokens[position - offset] = token;
  }
}

std::optional<double> Language::entropy_nats() const {
  double transition = 0;
  for (const double odds : odds_) transition -= odds * std::log(odds);
  return (std::log(static_cast<double>(ring_.size())) + (kBlockTokens - 1) * transition) / kBlockTokens;
}

}  // namespace shardlab
