// The ops that take images into a vision tower, and its features into the text.
#include "core/random.h"
#include "kernels/elementwise.h"
#include "training/execute/ops/op_kernels.h"
#include "training/execute/ops/tile_layout.h"
#include "training/execute/scratch.h"

namespace shardlab {

std::vector<std::int32_t> places_in_tiles(const OpContext& context, int tile_rows) {
  std::vector<std::int32_t> places(context.in(0).rows);
  for (std::size_t row = 0; row < places.size(); ++row) places[row] = static_cast<std::int32_t>(row % tile_rows);
  return places;
}

namespace ops {

using kernels::Matrix;

namespace {

struct TableRow {
  int64_t row = 0;
  float weight = 1;
};

/// The rows of a position table that a row of a tile takes. Tables are in raster order. InternVL's starts with the
/// class token, and Qwen3's is sampled bilinearly, with its corners on the tile's.
std::vector<TableRow> table_rows(const VisionShape& vision, int64_t table_size, int64_t row) {
  const TileLayout layout(vision);
  const int64_t side = layout.patches_on_a_side();
  if (vision.family == VisionFamily::internvl) {
    if (row == 0) return {{0}};
    if (table_size == 1) return {};
    const auto [y, x] = layout.place_of(row - 1);
    return {{side * side == vision.patches ? 1 + y * side + x : row}};
  }
  const int64_t table_side = std::llround(std::sqrt(table_size));
  std::vector<TableRow> rows = {{0}};
  for (const int64_t place : layout.place_of(row)) {
    const double exact =
        static_cast<double>(place * (table_side - 1)) / static_cast<double>(std::max<int64_t>(1, side - 1));
    const auto below = static_cast<int64_t>(exact);
    const auto above = static_cast<float>(exact - static_cast<double>(below));
    for (const TableRow& outer : std::exchange(rows, {})) {
      rows.push_back({outer.row * table_side + below, outer.weight * (1 - above)});
      if (above > 0) rows.push_back({outer.row * table_side + below + 1, outer.weight * above});
    }
  }
  return rows;
}

/// Calls visit(row, features' row) for the image tokens among so many rows of the text.
template <typename Visit>
void for_each_image_row(const OpContext& c, int64_t rows, Visit visit) {
  const int64_t first = first_token_row(c, rows);
  for (const auto& [row, feature] : c.positions.image_rows) {
    if (row >= first && row < first + rows) visit(row - first, feature);
  }
}

}  // namespace

/// Noise, keyed by the sample's place in the data, so that it is the same under any plan.
void load_patches(const OpContext& c) {
  const Scenario& scenario = c.workload.scenario;
  const int tile_rows = c.op.get<attr::Tile>().rows;
  const int64_t class_rows = tile_rows - scenario.model.vision->patches;
  const Matrix wide = accumulator_like(c.out(0));
  const int64_t rows_per_sample = scenario.train.tiles * tile_rows;
  const TileLayout layout(*scenario.model.vision);
  const RandomStream by_sample(scenario.train.seed, "patches");
  for (int64_t row = 0; row < wide.rows; ++row) {
    const RandomStream random(by_sample.bits(c.positions.sample_starts[row / rows_per_sample]), "");
    const int64_t in_tile = row % tile_rows;
    const int64_t drawn = row % rows_per_sample + (class_rows > 0 ? 0 : layout.patch_of(in_tile) - in_tile);
    for (int64_t col = 0; col < wide.cols; ++col) {
      const double value = random.normal(drawn * wide.cols + col);
      floats_of(wide, row)[col] = in_tile < class_rows ? 0 : static_cast<float>(value);
    }
  }
  kernels::convert(wide, c.out(0));
}

void clear_class_rows(const OpContext& c) {
  kernels::convert(c.in(0), c.out(0));
  for (int64_t row = 0; row < c.in(0).rows; row += c.op.get<attr::Tile>().rows)
    kernels::fill_zero(c.out(0).row_range(row, 1));
}

/// Or, for positions_gradient, adds to the table's gradient.
void add_patch_positions(const OpContext& c) {
  const bool is_forward = c.op.kind == OpKind::add_positions;
  const Matrix table = is_forward ? c.in(1) : c.updated(0);
  std::vector<float> sums = widened_copy(is_forward ? c.in(0) : table);
  const std::vector<float> terms = widened_copy(is_forward ? table : c.in(0));
  for (int64_t row = 0; row < c.in(0).rows; ++row) {
    for (const TableRow& source :
         table_rows(*c.workload.scenario.model.vision, table.rows, row % c.op.get<attr::Tile>().rows)) {
      const int64_t to = (is_forward ? row : source.row) * table.cols;
      const int64_t from = (is_forward ? source.row : row) * table.cols;
      for (int64_t col = 0; col < table.cols; ++col) sums[to + col] += source.weight * terms[from + col];
    }
  }
  const Matrix result = is_forward ? c.out(0) : table;
  kernels::convert(kernels::matrix_of(sums.data(), result.rows, result.cols), result);
}

void merge_patches(const OpContext& c) {
  const int tile_rows = c.op.get<attr::Tile>().rows;
  const Matrix tiles = c.op.inverse ? c.out(0) : c.in(0);
  const Matrix merged = (c.op.inverse ? c.in(0) : c.out(0)).with_cols(tiles.cols);
  const int64_t patches = c.workload.scenario.model.vision->patches;
  if (c.op.inverse) kernels::fill_zero(tiles);
  const TileLayout layout(*c.workload.scenario.model.vision);
  for (int64_t row = 0; row < merged.rows; ++row) {
    const int64_t tile = row / patches;
    const Matrix in_tiles = tiles.row_range((tile + 1) * tile_rows - patches + row % patches, 1);
    const Matrix in_merged = merged.row_range(tile * patches + layout.patch_of(row % patches), 1);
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

void add_images(const OpContext& c) {
  kernels::convert(c.in(0), c.out(0));
  for_each_image_row(c, c.in(0).rows, [&](int64_t row, int64_t feature) {
    kernels::add(c.out(0).row_range(row, 1), c.in(1).row_range(feature, 1), c.out(0).row_range(row, 1));
  });
}

void take_images(const OpContext& c) {
  kernels::fill_zero(c.out(0));
  for_each_image_row(c, c.in(0).rows, [&](int64_t row, int64_t feature) {
    kernels::convert(c.in(0).row_range(row, 1), c.out(0).row_range(feature, 1));
  });
}

}  // namespace ops
}  // namespace shardlab
