#include "training/execute/ops/positions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "scenario/sequences.h"
#include "training/compile/batch_bindings.h"

namespace shardlab {
namespace {

/// `starts` has, for each place in the sequence, where its sample starts.
std::vector<kernels::KeyRange> causal_ranges(const std::vector<std::int32_t>& queries,
                                             const std::vector<std::int32_t>& starts,
                                             const std::vector<std::int32_t>& keys, int64_t window) {
  const auto keys_up_to = [&](int64_t position) {
    return static_cast<std::int32_t>(std::ranges::upper_bound(keys, position) - keys.begin());
  };
  std::vector<kernels::KeyRange> ranges;
  ranges.reserve(queries.size());
  for (const std::int32_t query : queries) {
    const int64_t last_hidden = std::max<int64_t>(starts[query] - 1, window > 0 ? query - window : -1);
    ranges.push_back({keys_up_to(last_hidden), keys_up_to(query)});
  }
  return ranges;
}

void append_run(int64_t index, int64_t length, std::vector<std::int32_t>& positions) {
  for (int64_t i = 0; i < length; ++i) positions.push_back(static_cast<std::int32_t>(index * length + i));
}

std::vector<std::int32_t> positions_of_card(const Program& program, int64_t seq, int card) {
  const Mesh& mesh = program.mesh;
  const Group holders = program.context.holders;
  const std::vector<std::int32_t> held = positions_of_holder(program, seq, mesh.rank(holders, card));
  const int sharers = mesh.size(Group::context) / mesh.size(holders);
  const int64_t count = std::ssize(held) / sharers;
  const auto first = held.begin() + mesh.rank(Group::context, card) % sharers * count;
  return {first, first + count};
}

std::vector<std::vector<kernels::KeyRange>> visible_keys(const Program& program, int card,
                                                         const std::vector<std::int32_t>& starts, int64_t window) {
  const ContextLayout& layout = program.context;
  const int64_t seq = std::ssize(starts);
  const int ranks = program.mesh.size(layout.holders);
  const int own = program.mesh.rank(layout.holders, card);
  const std::vector<std::int32_t> queries = positions_of_holder(program, seq, own);
  if (layout.gathers) {
    std::vector<std::int32_t> all;
    append_run(0, seq, all);
    return {causal_ranges(queries, starts, all, window)};
  }
  const int turn = layout.window;
  std::vector<std::vector<kernels::KeyRange>> visible(ranks);
  for (int step = 0; step < ranks; ++step) {
    const int run = (own / turn + ranks / turn - step / turn) % (ranks / turn);
    const int source = run * turn + (own + turn - step % turn) % turn;
    visible[step] = causal_ranges(queries, starts, positions_of_holder(program, seq, source), window);
  }
  return visible;
}

void pick_head_rows(TokenPositions& positions) {
  std::vector<std::int32_t>& masked = positions.masked_rows;
  for (std::int32_t row = 0; row < std::ssize(positions.by_row); ++row) {
    if (!std::ranges::binary_search(masked, row)) positions.head_rows.push_back(row);
  }
  masked.resize(positions.bindings.scored - std::ssize(positions.head_rows));
  for (std::int32_t& row : masked) {
    positions.head_rows.push_back(row);
    row = static_cast<std::int32_t>(positions.head_rows.size()) - 1;
  }
}

std::vector<float> rotation_table(const attr::Rotary& rotary, int64_t seq) {
  const int64_t pairs = rotary.head_dim / 2;
  std::vector<float> table(seq * rotary.head_dim);
  const std::vector<double> frequencies = rope_frequencies(rotary.rope, pairs, seq);
  for (int64_t pair = 0; pair < pairs; ++pair) {
    const double frequency = frequencies[pair];
    for (int64_t position = 0; position < seq; ++position) {
      const double angle = static_cast<double>(position) * frequency;
      table[position * rotary.head_dim + pair] = static_cast<float>(std::cos(angle));
      table[position * rotary.head_dim + pairs + pair] = static_cast<float>(std::sin(angle));
    }
  }
  return table;
}

/// The tile is square. Half of the pairs turn with a patch's row, and half with its column.
std::vector<float> patch_rotation_table(const attr::Rotary& rotary, const VisionShape& vision) {
  const auto side_of = [](int64_t area) { return static_cast<int64_t>(std::ceil(std::sqrt(area))); };
  const int64_t side = side_of(vision.tokens_per_tile());
  const int64_t merged_side = side_of(vision.merge);
  const int64_t head_dim = rotary.head_dim;
  const int64_t pairs = head_dim / 2;
  const int64_t pairs_per_axis = (pairs + 1) / 2;
  std::vector<float> table(vision.patches * head_dim);
  for (int64_t patch = 0; patch < vision.patches; ++patch) {
    // The patches that make one token lie together.
    const int64_t token = patch / vision.merge;
    const int64_t part = patch % vision.merge;
    const std::array place = {token / side * merged_side + part / merged_side,
                              token % side * merged_side + part % merged_side};
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const double exponent = static_cast<double>(pair % pairs_per_axis) / static_cast<double>(pairs_per_axis);
      const double angle = static_cast<double>(place[pair / pairs_per_axis]) * std::pow(rotary.rope.theta, -exponent);
      table[patch * head_dim + pair] = static_cast<float>(std::cos(angle));
      table[patch * head_dim + pairs + pair] = static_cast<float>(std::sin(angle));
    }
  }
  return table;
}

template <typename Type>
std::vector<Type> attributes_in(const Program& program) {
  std::vector<Type> found;
  for (const Block& block : program.blocks) {
    for (const Op& op : block.ops) {
      if (const Type* attributes = std::get_if<Type>(&op.attributes)) found.push_back(*attributes);
    }
  }
  return found;
}

}  // namespace

std::vector<std::int32_t> positions_of_holder(const Program& program, int64_t seq, int rank) {
  const bool mirrors = program.context.is_balanced;
  const int runs = program.mesh.size(program.context.holders) * (mirrors ? 2 : 1);
  std::vector<std::int32_t> positions;
  append_run(rank, seq / runs, positions);
  if (mirrors) append_run(runs - 1 - rank, seq / runs, positions);
  return positions;
}

TokenPositions::TokenPositions(const Scenario& scenario, const Program& program, int card, int64_t first_sequence)
    : bindings(bindings_at(scenario, program, first_sequence)),
      in_sequence(positions_of_card(program, bindings.seq, card)) {
  const Train& train = scenario.train;
  for (const attr::Attention& attention : attributes_in<attr::Attention>(program)) visible[attention.window];
  const SampleLength whole{static_cast<std::int32_t>(train.seq), 0};
  for (int64_t sequence = first_sequence; sequence < first_sequence + program.samples_per_micro_batch; ++sequence) {
    std::vector<std::int32_t> starts;
    auto place = in_sequence.begin();
    const auto add_sample = [&](SampleLength sample, int64_t image_tokens) {
      const auto start = static_cast<std::int32_t>(starts.size());
      starts.resize(start + sample.tokens, start);
      for (; place != in_sequence.end() && *place < start + sample.tokens; ++place) {
        const auto row = static_cast<std::int32_t>(by_row.size());
        const std::int32_t position = by_row.emplace_back(*place - start);
        if (position < sample.prompt) masked_rows.push_back(row);
        if (position < image_tokens)
          image_rows.emplace_back(row, (std::ssize(sample_starts) - 1) * image_tokens + position);
      }
    };
    for (const SampleLength& sample : train.sequences ? train.sequences->at(sequence) : std::span(&whole, 1)) {
      sample_starts.push_back(sequence * train.seq + std::ssize(starts));
      add_sample(sample, scenario.image_tokens());
    }
    const auto padding = static_cast<std::int32_t>(bindings.seq - std::ssize(starts));
    add_sample({padding, padding}, 0);
    for (auto& [window, keys] : visible) keys.push_back(visible_keys(program, card, starts, window));
  }
  if (skips_prompt_logits(scenario)) pick_head_rows(*this);
}

RotationTables rotation_tables(const Scenario& scenario, const Program& program) {
  RotationTables tables;
  for (const attr::Rotary& rotary : attributes_in<attr::Rotary>(program)) {
    if (tables.contains(rotary)) continue;
    tables[rotary] = rotary.tile_rows > 0 ? patch_rotation_table(rotary, *scenario.model.vision)
                                          : rotation_table(rotary, scenario.train.seq);
  }
  return tables;
}

}  // namespace shardlab
