// The ops that rearrange heads and tokens for latent attention and for parallelism.
#include <cstring>

#include "kernels/elementwise.h"
#include "training/execute/ops/op_kernels.h"
#include "training/execute/scratch.h"

namespace shardlab::ops {

void transpose(const OpContext& c) {
  if (c.in(0).rows == 0) return;  // no token came to this card's experts
  const auto& sizes = c.op.get<attr::Transpose>();
  const int64_t outer = sizes.outer > 0 ? sizes.outer : c.in(0).rows;
  const int64_t inner = sizes.inner > 0 ? sizes.inner : c.out(0).rows;
  const std::size_t run_bytes = bytes_of(c.in(0)) / (outer * inner);
  for (int64_t i = 0; i < outer; ++i) {
    for (int64_t j = 0; j < inner; ++j) {
      std::memcpy(c.out(0).data + (j * outer + i) * run_bytes, c.in(0).data + (i * inner + j) * run_bytes, run_bytes);
    }
  }
}

void order_tokens(const OpContext& c) {
  const int64_t seq = c.positions.bindings.seq;
  int64_t by_rank = 0;
  for (int rank = 0; rank < c.program().mesh.size(Group::context); ++rank) {
    const std::vector<std::int32_t> positions = positions_of_context_rank(c.program(), seq, rank);
    for (int64_t first = 0; first < c.in(0).rows; first += seq) {
      for (const std::int32_t position : positions) {
        const std::array rows = {by_rank++, first + position};
        kernels::convert(c.in(0).row_range(rows[c.op.inverse ? 1 : 0], 1),
                         c.out(0).row_range(rows[c.op.inverse ? 0 : 1], 1));
      }
    }
  }
}

void repeat_heads(const OpContext& c) {
  const int64_t head_dim = c.op.get<attr::Attention>().head_dim;
  const auto head = [&](kernels::Matrix x, int64_t index) { return x.col_range(index * head_dim, head_dim); };
  if (!c.op.inverse) {
    const int64_t repeats = c.out(0).cols / c.in(0).cols;
    for (int64_t h = 0; h < c.out(0).cols / head_dim; ++h)
      kernels::convert(head(c.in(0), h / repeats), head(c.out(0), h));
    return;
  }
  const int64_t repeats = c.in(0).cols / c.out(0).cols;
  const kernels::Matrix sum = accumulator_like(c.out(0));
  kernels::fill_zero(sum);
  for (int64_t h = 0; h < c.in(0).cols / head_dim; ++h) {
    kernels::add(head(sum, h / repeats), head(c.in(0), h), head(sum, h / repeats));
  }
  kernels::convert(sum, c.out(0));
}

void join_heads(const OpContext& c) {
  const auto [first, second] = c.op.get<attr::HeadWidths>();
  for (int64_t head = 0; head < c.in(0).cols / first; ++head) {
    kernels::convert(c.in(0).col_range(head * first, first), c.out(0).col_range(head * (first + second), first));
    kernels::convert(c.in(1), c.out(0).col_range(head * (first + second) + first, second));
  }
}

void split_heads(const OpContext& c) {
  const auto [first, second] = c.op.get<attr::HeadWidths>();
  const kernels::Matrix sum = accumulator_like(c.out(1));
  kernels::fill_zero(sum);
  for (int64_t head = 0; head < c.out(0).cols / first; ++head) {
    kernels::convert(c.in(0).col_range(head * (first + second), first), c.out(0).col_range(head * first, first));
    kernels::add(sum, c.in(0).col_range(head * (first + second) + first, second), sum);
  }
  kernels::convert(sum, c.out(1));
}

void resize_heads(const OpContext& c) {
  const auto [from, to] = c.op.get<attr::HeadWidths>();
  const int64_t kept = std::min(from, to);
  if (to > from) kernels::fill_zero(c.out(0));
  kernels::convert(c.in(0).with_cols(from).col_range(0, kept), c.out(0).with_cols(to).col_range(0, kept));
}

void own_columns(const OpContext& c) {
  const auto own = [&](kernels::Matrix all, int64_t cols) {
    return all.col_range(c.program().mesh.rank(Group::tensor, c.card) * cols, cols);
  };
  if (!c.op.inverse) return kernels::convert(own(c.in(0), c.out(0).cols), c.out(0));
  kernels::fill_zero(c.out(0));
  kernels::convert(c.in(0), own(c.out(0), c.in(0).cols));
}

}  // namespace shardlab::ops
