// The ops at the two ends of the model, which know of token ids and positions.
#include <algorithm>

#include "kernels/elementwise.h"
#include "kernels/embedding.h"
#include "kernels/loss.h"
#include "training/compile/batch_bindings.h"
#include "training/execute/ops/op_kernels.h"
#include "training/execute/scratch.h"

namespace shardlab {
namespace {

void load_ids(const OpContext& c, int64_t ahead) {
  const Train& train = c.workload.scenario.train;
  const int64_t first = first_sequence(c);
  std::vector<std::int32_t> whole(train.seq);
  std::vector<std::int32_t> ids;
  for (int64_t sample = first; sample < first + c.program().samples_per_micro_batch; ++sample) {
    c.workload.tokens.read(sample * train.seq + ahead, whole);
    for (const std::int32_t position : c.positions.in_sequence) ids.push_back(whole[position]);
  }
  store_ids(c, ids);
}

int tensor_rank(const OpContext& c) { return c.program().mesh.rank(Group::tensor, c.card); }

/// Under sequence parallelism a rank has a run of the rows.
std::vector<std::int32_t> positions_of_input(const OpContext& c) {
  if (const int tile_rows = c.op.get<attr::Tile>().rows; tile_rows > 0) return places_in_tiles(c, tile_rows);
  const std::vector<std::int32_t>& all = c.positions.by_row;
  const int64_t rows = c.in(0).rows;
  const auto first = all.begin() + (rows == std::ssize(all) ? 0 : tensor_rank(c) * rows);
  return {first, first + rows};
}

kernels::VocabSlice vocab_slice(const OpContext& c) {
  const int64_t first = tensor_rank(c) * c.in(0).cols;
  return {first, std::clamp<int64_t>(c.workload.scenario.model.vocab - first, 0, c.in(0).cols)};
}

}  // namespace

int64_t first_sequence(const OpContext& c) {
  return first_sequence(c.workload.scenario, c.control.request().batch, c.program().mesh.coordinate(Axis::data, c.card),
                        c.site.micro_batch);
}

void store_ids(const OpContext& c, std::span<const std::int32_t> by_row) {
  const std::span<std::int32_t> ids = ids_of(c.out(0));
  const std::vector<std::int32_t>& rows = c.positions.head_rows;
  const bool picks = c.op.kind == OpKind::load_targets && !rows.empty();
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = by_row[picks ? rows[i] : i];
}

namespace ops {

void load_tokens(const OpContext& c) { load_ids(c, 0); }

void load_targets(const OpContext& c) {
  load_ids(c, 1);
  if (tensor_rank(c) == 0) c.control.add_own_loss({.tokens = c.positions.scored_rows()});
}

void embed(const OpContext& c) {
  kernels::gather_rows(c.in(1), ids_of(c.in(0)), tensor_rank(c) * c.in(1).rows, c.out(0));
}

void embed_gradient(const OpContext& c) {
  kernels::scatter_add_rows(c.in(0), ids_of(c.in(1)), tensor_rank(c) * c.updated(0).rows, c.updated(0));
}

void positions_gradient(const OpContext& c) {
  kernels::scatter_add_rows(c.in(0), positions_of_input(c), 0, c.updated(0));
}

void logit_stats(const OpContext& c) { kernels::logit_stats(c.in(0), ids_of(c.in(1)), vocab_slice(c), c.out(0)); }

void take_scored(const OpContext& c) {
  const std::vector<std::int32_t>& rows = c.positions.head_rows;
  if (!c.op.inverse) return kernels::gather_rows(c.in(0), rows, 0, c.out(0));
  kernels::fill_zero(c.out(0));
  kernels::scatter_add_rows(c.in(0), rows, 0, c.out(0));
}

void add_positions(const OpContext& c) {
  const kernels::Matrix rows = accumulator_like(c.in(0));
  kernels::gather_rows(c.in(1), positions_of_input(c), 0, rows);
  kernels::add(c.in(0), rows, c.out(0));
}

/// Every tensor rank finds the same loss.
void cross_entropy(const OpContext& c) {
  const double loss =
      c.op.get<attr::Loss>().weight * kernels::cross_entropy(c.in(0), c.out(0), c.positions.masked_rows);
  if (tensor_rank(c) > 0) return;
  values_of(c.updated(0))[kLossTotal] += static_cast<float>(loss);
  c.control.add_own_loss({.loss = loss});
}

/// The mean over the whole step's tokens is taken here, so gradients are only ever summed afterwards.
void cross_entropy_backward(const OpContext& c) {
  const auto scale =
      static_cast<float>(c.op.get<attr::Loss>().weight * c.control.loss_scale() / c.control.scored_tokens());
  kernels::cross_entropy_backward(c.in(0), ids_of(c.in(1)), vocab_slice(c), c.in(2), scale, c.out(0));
  for (const std::int32_t row : c.positions.masked_rows) kernels::fill_zero(c.out(0).row_range(row, 1));
}

}  // namespace ops
}  // namespace shardlab
