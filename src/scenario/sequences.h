// Which samples lie in each sequence of the data. It depends on no plan, so any card can look up any step.
#pragma once

#include <span>

#include "scenario/scenario.h"

namespace shardlab {

class Sequences {
 public:
  /// Each sample has its prompt filled in, and fits in `seq` tokens.
  Sequences(std::vector<SampleLength> samples, Batching batching, int64_t seq);

  /// Counted from 0 over the whole run, and wrapping at the end of the data.
  [[nodiscard]] std::span<const SampleLength> at(int64_t index) const;

  [[nodiscard]] int64_t count() const { return std::ssize(starts_) - 1; }
  [[nodiscard]] double mean_tokens() const { return static_cast<double>(tokens_) / static_cast<double>(count()); }
  [[nodiscard]] int64_t longest_sample() const { return longest_sample_; }
  [[nodiscard]] int64_t most_samples() const { return most_samples_; }

 private:
  std::vector<SampleLength> samples_;
  std::vector<std::size_t> starts_;
  int64_t tokens_ = 0;
  int64_t longest_sample_ = 0;
  int64_t most_samples_ = 0;
};

/// Null where every sequence is one whole sample with no mask. A sample always has a token after its images.
std::shared_ptr<const Sequences> make_sequences(const Scenario& scenario);

/// Whether train.seq only bounds a sequence: the samples' lengths are unknown, and nothing fills a short one up.
inline bool has_unknown_lengths(const Train& train) {
  return train.lengths.unknown && !train.is_ragged() && train.batching == Batching::pad;
}

/// The lengths of the scenario's samples before they are cut, drawn if need be.
std::vector<SampleLength> sample_lengths(const Train& train);

/// Takes out the samples of more than `seq` tokens, unless that is all of them.
void drop_overlong(std::vector<SampleLength>& samples, int64_t seq);

/// The tokens of a batch, counted from 1, that carry a loss.
int64_t scored_tokens(const Train& train, int64_t batch);

}  // namespace shardlab
