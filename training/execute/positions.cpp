#include "training/execute/positions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shardlab {
namespace {

/// Llama 3.1 slows the waves that are longer than its first context, keeps the short ones, and blends between.
double stretched(double frequency, const RopeScaling& scaling) {
  const double turns = static_cast<double>(scaling.original_positions) * frequency / (2 * std::numbers::pi);
  const double kept =
      std::clamp((turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor), 0.0, 1.0);
  return frequency * (kept + (1 - kept) / scaling.factor);
}

std::vector<kernels::KeyRange> causal_ranges(const std::vector<std::int32_t>& queries,
                                             const std::vector<std::int32_t>& keys, int64_t window) {
  const auto keys_up_to = [&](int64_t position) {
    return static_cast<std::int32_t>(std::ranges::upper_bound(keys, position) - keys.begin());
  };
  std::vector<kernels::KeyRange> ranges;
  ranges.reserve(queries.size());
  for (const std::int32_t query : queries)
    ranges.push_back({window > 0 ? keys_up_to(query - window) : 0, keys_up_to(query)});
  return ranges;
}

void append_run(int64_t index, int64_t length, std::vector<std::int32_t>& positions) {
  for (int64_t i = 0; i < length; ++i) positions.push_back(static_cast<std::int32_t>(index * length + i));
}

/// On a ring, a rank takes one run from the front and its mirror from the back, so that all have equal causal work.
std::vector<std::int32_t> positions_of_rank(const Program& program, int rank) {
  const int runs = program.mesh.size(Group::context) * (program.rings_attention ? 2 : 1);
  std::vector<std::int32_t> positions;
  append_run(rank, program.typical.seq / runs, positions);
  if (program.rings_attention) append_run(runs - 1 - rank, program.typical.seq / runs, positions);
  return positions;
}

}  // namespace

TokenPositions::TokenPositions(const Program& program, int card)
    : in_sample(positions_of_rank(program, program.mesh.rank(Group::context, card))) {
  for (int64_t sample = 0; sample < program.samples_per_micro_batch; ++sample) {
    by_row.insert(by_row.end(), in_sample.begin(), in_sample.end());
  }
  if (!program.rings_attention) {
    std::vector<std::int32_t> all;
    append_run(0, program.typical.seq, all);
    visible.push_back(causal_ranges(all, all, program.window));
    return;
  }
  const int ranks = program.mesh.size(Group::context);
  for (int step = 0; step < ranks; ++step) {
    const int holder = (program.mesh.rank(Group::context, card) + ranks - step) % ranks;
    visible.push_back(causal_ranges(in_sample, positions_of_rank(program, holder), program.window));
  }
}

std::vector<float> rotation_table(const ModelShape& model, int64_t seq) {
  const int64_t pairs = model.head_dim / 2;
  std::vector<float> table(seq * model.head_dim);
  for (int64_t pair = 0; pair < pairs; ++pair) {
    double frequency = std::pow(model.rope_theta, -static_cast<double>(pair) / static_cast<double>(pairs));
    if (model.rope_scaling) frequency = stretched(frequency, *model.rope_scaling);
    for (int64_t position = 0; position < seq; ++position) {
      const double angle = static_cast<double>(position) * frequency;
      table[position * model.head_dim + pair] = static_cast<float>(std::cos(angle));
      table[position * model.head_dim + pairs + pair] = static_cast<float>(std::sin(angle));
    }
  }
  return table;
}

}  // namespace shardlab
