// Every algorithm is written once, as an all-gather among members 0 to p - 1, where member q starts with chunk q and
// receives each other chunk exactly once. Played backwards, with receivers adding, it is a reduce-scatter. All-reduce
// is the one and then the other, so each sum is made on one card and all cards end with the same bits. Broadcast
// is a scatter and then an all-gather. All-to-all has steps of its own.
//
// In the costs, a is a link's latency, b its seconds a byte, and n the bytes of the full buffer.
#pragma once

#include <vector>

#include "hardware/algorithm.h"

namespace shardlab {

/// Chunks first, first + stride, ..., modulo p, to or from another member.
struct Move {
  int peer = 0;
  int first = 0;
  int count = 1;
  int stride = 1;
};

/// `repeats` rounds between the same members. In each, every chunk's number is `shift` more than in the one before.
struct Step {
  std::vector<Move> sends;
  std::vector<Move> receives;
  int repeats = 1;
  int shift = 0;
  /// All-to-all only: in each round the sends go this many members further ahead, and the receives come from as many
  /// further behind, over the same links of this member.
  int rotation = 0;
};

/// One member's part. All members have the same number of steps, with the same repeats.
using Steps = std::vector<Step>;

Steps mesh_steps(int members, int member);
Steps ring_steps(int members, int member);
Steps halving_doubling_steps(int members, int member);
Steps nhr_steps(int members, int member);
Steps bruck_steps(int members, int member);
Steps pairwise_steps(int members, int member);

/// One level of a hierarchical collective: `size` adjacent members, or groups of the level before, that use one of the
/// six flat algorithms above.
struct Level {
  int size = 1;
  Algorithm algorithm = Algorithm::ring;
};

/// Nearest first. The sizes multiply to p.
using Levels = std::vector<Level>;

Steps hierarchical_steps(const Levels& levels, int member);
/// Brings chunk q from the root to member q.
Steps scatter_steps(const Levels& levels, int root, int member);

/// Members in rows of neighbours. Member q is in row q / columns.
struct Grid {
  int rows = 1;
  int columns = 1;
};

Steps pipeline_steps(Grid grid, int member);
/// A move's chunk is numbered by its peer, on both sides. Members at least `far` apart are reached over the same links.
Steps all_to_all_steps(Grid grid, int far, int member);

/// The remainder, which is never negative.
constexpr int wrap(int value, int modulus) {
  const int rest = value % modulus;
  return rest < 0 ? rest + modulus : rest;
}

}  // namespace shardlab
