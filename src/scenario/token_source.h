#pragma once

#include <memory>
#include <optional>
#include <span>

#include "scenario/scenario.h"

namespace shardlab {

/// The training data as one stream of token ids, which wraps at its end.
class TokenSource {
 public:
  virtual ~TokenSource() = default;

  /// Safe to call from several threads, at any offset.
  virtual void read(int64_t offset, std::span<std::int32_t> tokens) const = 0;

  /// The lowest mean loss that a model can reach, where that is known.
  [[nodiscard]] virtual std::optional<double> entropy_nats() const = 0;
};

/// Opens `train.data`: .npy token ids, any other file as bytes, or the built-in language. Ids are checked against
/// `vocab`, and then taken modulo `trained_vocab`, which is smaller for a miniature. Throws InputError.
std::unique_ptr<TokenSource> open_tokens(const Train& train, int64_t vocab, int64_t trained_vocab);

}  // namespace shardlab
