#include "training/execute/ops/rotation_tables.h"

#include <cmath>

#include "training/execute/ops/tile_layout.h"

namespace shardlab {
namespace {

/// `angle(place, pair)` is in radians.
template <typename Angle>
std::vector<float> table_of(int64_t places, int64_t pairs, double magnitude, Angle angle) {
  std::vector<float> table(2 * places * pairs);
  for (int64_t place = 0; place < places; ++place) {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      table[2 * place * pairs + pair] = static_cast<float>(magnitude * std::cos(angle(place, pair)));
      table[(2 * place + 1) * pairs + pair] = static_cast<float>(magnitude * std::sin(angle(place, pair)));
    }
  }
  return table;
}

/// Time, row or column. Qwen2.5-VL gives each a run of the pairs, and Qwen3 deals them out in turn.
int64_t axis_of_pair(const VisionShape& vision, int64_t pair) {
  const std::vector<int>& sections = vision.rope_sections;
  if (vision.family == VisionFamily::qwen3) return pair / 3 < sections[pair % 3] ? pair % 3 : 0;
  return (pair >= sections[0] ? 1 : 0) + (pair >= sections[0] + sections[1] ? 1 : 0);
}

/// With three axes, a tile takes up only as many positions as it has tokens on a side.
int64_t position_of(const Scenario& scenario, int64_t place, int64_t pair) {
  const std::optional<VisionShape>& vision = scenario.model.vision;
  if (!vision || vision->rope_sections.empty()) return place;
  const int64_t side = TileLayout(*vision).tokens_on_a_side();
  if (place >= scenario.image_tokens()) return place - scenario.image_tokens() + scenario.train.tiles * side;
  const int64_t token = place % vision->tokens_per_tile();
  return place / vision->tokens_per_tile() * side +
         std::array{int64_t{0}, token / side, token % side}.at(axis_of_pair(*vision, pair));
}

std::vector<float> language_table(const attr::Rotary& rotary, const Scenario& scenario) {
  const int64_t pairs = rotary.width() / 2;
  const std::vector<double> frequencies = rope_frequencies(rotary.rope, pairs, scenario.train.seq);
  return table_of(scenario.train.seq, pairs, rope_magnitude(rotary.rope), [&](int64_t place, int64_t pair) {
    return static_cast<double>(position_of(scenario, place, pair)) * frequencies[pair];
  });
}

/// Half of the pairs turn with a patch's row, and half with its column.
std::vector<float> patch_table(const attr::Rotary& rotary, const VisionShape& vision) {
  const TileLayout layout(vision);
  const int64_t pairs_per_axis = rotary.head_dim / 4;
  const std::vector<double> frequencies = rope_frequencies(rotary.rope, pairs_per_axis, 0);
  return table_of(vision.patches, 2 * pairs_per_axis, 1, [&](int64_t row, int64_t pair) {
    return static_cast<double>(layout.place_of(row).at(pair / pairs_per_axis)) * frequencies[pair % pairs_per_axis];
  });
}

}  // namespace

RotationTables rotation_tables(const Scenario& scenario, const Program& program) {
  RotationTables tables;
  for (const attr::Rotary& rotary : attributes_in<attr::Rotary>(program)) {
    if (tables.contains(rotary)) continue;
    tables[rotary] =
        rotary.tile_rows > 0 ? patch_table(rotary, *scenario.model.vision) : language_table(rotary, scenario);
  }
  return tables;
}

}  // namespace shardlab
