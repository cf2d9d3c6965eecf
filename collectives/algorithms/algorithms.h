// Every algorithm is written once, as an all-gather among members 0 to p - 1, where member q starts with chunk q and
// receives each other chunk exactly once. Played backwards, with receivers adding, it is a reduce-scatter. All-reduce
// is the one and then the other, so each sum is made on one card and all cards end with the same bits.
//
// In the costs, a is a link's latency, b its seconds a byte, and n the bytes of the full buffer.
#pragma once

#include <vector>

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
};

/// One member's part. All members have the same number of steps, with the same repeats.
using Steps = std::vector<Step>;

using FlatAlgorithm = Steps (*)(int members, int member);

Steps mesh_steps(int members, int member);
Steps ring_steps(int members, int member);
Steps bruck_steps(int members, int member);

/// Members in rows, each of which lies in one island. Member q is in row q / columns.
struct Grid {
  int rows = 1;
  int columns = 1;
};

Steps hierarchical_steps(Grid grid, int member, FlatAlgorithm inside, FlatAlgorithm across);
Steps pipeline_steps(Grid grid, int member);

/// Never negative.
constexpr int wrap(int value, int modulus) { return (value % modulus + modulus) % modulus; }

}  // namespace shardlab
