// Counter-based random numbers: a value depends on its key and index alone, so any card can draw any part of a stream.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace shardlab {

/// The SplitMix64 output function (Steele, Lea and Flood, 2014).
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits += 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31U);
}

class RandomStream {
 public:
  constexpr RandomStream(std::uint64_t seed, std::string_view name) : key_(mix_bits(seed)) {
    for (const char letter : name) key_ = mix_bits(key_ ^ static_cast<unsigned char>(letter));
  }

  [[nodiscard]] constexpr std::uint64_t bits(std::uint64_t index) const { return mix_bits(key_ ^ mix_bits(index)); }

  /// In [0, 1).
  [[nodiscard]] constexpr double uniform(std::uint64_t index) const {
    return static_cast<double>(bits(index) >> 11U) * 0x1p-53;
  }

  /// Standard normal, by Box and Muller's transform.
  [[nodiscard]] double normal(std::uint64_t index) const {
    return std::sqrt(-2 * std::log(1 - uniform(2 * index))) * std::cos(2 * std::numbers::pi * uniform(2 * index + 1));
  }

 private:
  std::uint64_t key_;
};

}  // namespace shardlab
