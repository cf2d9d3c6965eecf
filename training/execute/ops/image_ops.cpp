// The ops that take images into a vision tower, and its features into the text.
#include "core/random.h"
#include "kernels/elementwise.h"
#include "training/execute/ops/op_kernels.h"
#include "training/execute/scratch.h"

namespace shardlab {

std::vector<std::int32_t> places_in_tiles(const OpContext& context, int tile_rows) {
  std::vector<std::int32_t> places(context.in(0).rows);
  for (std::size_t row = 0; row < places.size(); ++row) places[row] = static_cast<std::int32_t>(row % tile_rows);
  return places;
}

namespace ops {

using kernels::Matrix;

/// Noise, keyed by the sample's place in the data, so that it is the same under any plan.
void load_patches(const OpContext& c) {
  const Scenario& scenario = c.workload.scenario;
  const int tile_rows = c.op.get<attr::Tile>().rows;
  const int64_t class_rows = tile_rows - scenario.model.vision->patches;
  const Matrix wide = accumulator_like(c.out(0));
  const int64_t rows_per_sample = scenario.train.tiles * tile_rows;
  const RandomStream by_sample(scenario.train.seed, "patches");
  for (int64_t row = 0; row < wide.rows; ++row) {
    const RandomStream random(by_sample.bits(c.positions.sample_starts[row / rows_per_sample]), "");
    for (int64_t col = 0; col < wide.cols; ++col) {
      const double value = random.normal(row % rows_per_sample * wide.cols + col);
      floats_of(wide, row)[col] = row % tile_rows < class_rows ? 0 : static_cast<float>(value);
    }
  }
  kernels::convert(wide, c.out(0));
}

void merge_patches(const OpContext& c) {
  const int tile_rows = c.op.get<attr::Tile>().rows;
  const Matrix tiles = c.op.inverse ? c.out(0) : c.in(0);
  const Matrix merged = (c.op.inverse ? c.in(0) : c.out(0)).with_cols(tiles.cols);
  const int64_t patches = c.workload.scenario.model.vision->patches;
  if (c.op.inverse) kernels::fill_zero(tiles);
  for (int64_t tile = 0; tile < merged.rows / patches; ++tile) {
    const Matrix in_tiles = tiles.row_range((tile + 1) * tile_rows - patches, patches);
    const Matrix in_merged = merged.row_range(tile * patches, patches);
    kernels::convert(c.op.inverse ? in_merged : in_tiles, c.op.inverse ? in_tiles : in_merged);
  }
}

void clear_images(const OpContext& c) {
  kernels::convert(c.in(0), c.out(0));
  for (const auto& [row, feature] : c.positions.image_rows) kernels::fill_zero(c.out(0).row_range(row, 1));
}

/// The tensor ranks' embeddings are summed next, so only one of them adds the features.
void place_images(const OpContext& c) {
  clear_images(c);
  if (c.program().mesh.rank(Group::tensor, c.card) > 0) return;
  for (const auto& [row, feature] : c.positions.image_rows) {
    kernels::convert(c.in(1).row_range(feature, 1), c.out(0).row_range(row, 1));
  }
}

void take_images(const OpContext& c) {
  kernels::fill_zero(c.out(0));
  for (const auto& [row, feature] : c.positions.image_rows) {
    kernels::convert(c.in(0).row_range(row, 1), c.out(0).row_range(feature, 1));
  }
}

}  // namespace ops
}  // namespace shardlab
