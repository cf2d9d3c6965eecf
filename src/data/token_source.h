#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>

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

struct TokenRequest {
  std::filesystem::path file;  ///< .npy token ids, or any other file as bytes; empty for the built-in language
  std::uint64_t seed = 0;      ///< of that language
  int64_t run_tokens = 0;      ///< that the whole run reads
  int64_t vocab = 0;           ///< that ids are checked against
  int64_t trained_vocab = 0;   ///< that they are then taken modulo; smaller for a miniature
};

/// Throws InputError.
std::unique_ptr<TokenSource> open_tokens(const TokenRequest& request);

}  // namespace shardlab
