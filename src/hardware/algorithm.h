#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace shardlab {

/// The ways to carry out a collective.
enum class Algorithm : std::uint8_t { mesh, ring, halving_doubling, nhr, bruck, hierarchical, pipeline, pairwise };

inline constexpr std::array kAlgorithms{Algorithm::mesh,     Algorithm::ring,    Algorithm::halving_doubling,
                                        Algorithm::nhr,      Algorithm::bruck,   Algorithm::hierarchical,
                                        Algorithm::pipeline, Algorithm::pairwise};

constexpr std::string_view name_of(Algorithm algorithm) {
  constexpr std::array<std::string_view, kAlgorithms.size()> kNames{
      "mesh", "ring", "halving-doubling", "nhr", "bruck", "hierarchical", "pipeline", "pairwise"};
  return kNames.at(static_cast<std::size_t>(algorithm));
}

}  // namespace shardlab
