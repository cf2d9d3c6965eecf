#include <cmath>

#include "kernels/gemm.h"
#include "training/execute/ops/op_context.h"
#include "training/execute/scratch.h"

namespace shardlab {
namespace {

using kernels::Layout;
using kernels::Matrix;

/// An attention op's operands, narrowed to one sequence, or to one run of patches.
class SampleOp {
 public:
  SampleOp(const OpContext& context, int64_t sample, int64_t samples, std::span<const kernels::KeyRange> visible)
      : c_(context),
        sample_(sample),
        samples_(samples),
        visible_(visible),
        head_dim_(context.program().head_dim_of(context.op)) {}

  void run() const {
    switch (c_.op.kind) {
      case OpKind::head_scores: return scores();
      case OpKind::head_mix: return mix();
      case OpKind::head_mix_transposed: return mix_transposed();
      case OpKind::softmax: return kernels::masked_softmax(in(0), visible_, out(0));
      case OpKind::softmax_backward: return kernels::softmax_backward(in(0), in(1), out(0));
      case OpKind::attention: return kernels::attend(flash_inputs(), out(0), out(1));
      default: return kernels::attend_backward(flash_inputs(), in(5), in(3), in(4), out(0), out(1), out(2));
    }
  }

 private:
  [[nodiscard]] Matrix of_sample(Matrix all) const {
    const int64_t rows = all.rows / samples_;
    return all.row_range(sample_ * rows, rows);
  }
  [[nodiscard]] Matrix in(std::size_t index) const { return of_sample(c_.in(index)); }
  [[nodiscard]] Matrix out(std::size_t index) const { return of_sample(c_.out(index)); }

  /// Of q, k or v.
  [[nodiscard]] Matrix head(Matrix heads, int64_t index) const { return heads.col_range(index * head_dim_, head_dim_); }
  /// Of scores or probabilities.
  [[nodiscard]] static Matrix square(Matrix squares, int64_t index) {
    return squares.row_range(index * squares.cols, squares.cols);
  }
  [[nodiscard]] float scale() const { return c_.op.scaled ? 1 / std::sqrt(static_cast<float>(head_dim_)) : 1; }

  [[nodiscard]] kernels::AttentionInputs flash_inputs() const { return {in(0), in(1), in(2), head_dim_, visible_}; }

  void scores() const {
    const int64_t sharing = in(0).cols / in(1).cols;
    for (int64_t h = 0; h < in(0).cols / head_dim_; ++h) {
      kernels::gemm(Layout::nt, head(in(0), h), head(in(1), h / sharing), square(out(0), h), {.scale = scale()});
    }
  }

  void mix() const {
    const int64_t sharing = out(0).cols / in(1).cols;
    for (int64_t h = 0; h < out(0).cols / head_dim_; ++h) {
      kernels::gemm(Layout::nn, square(in(0), h), head(in(1), h / sharing), head(out(0), h), {.scale = scale()});
    }
  }

  void mix_transposed() const {
    const int64_t sharing = in(1).cols / out(0).cols;
    const Matrix sum = accumulator_like(out(0));
    for (int64_t h = 0; h < in(1).cols / head_dim_; ++h) {
      kernels::gemm(Layout::tn, square(in(0), h), head(in(1), h), head(sum, h / sharing),
                    {.scale = scale(), .accumulate = h % sharing > 0});
    }
    kernels::convert(sum, out(0));
  }

  const OpContext& c_;
  int64_t sample_;
  int64_t samples_;
  std::span<const kernels::KeyRange> visible_;
  int64_t head_dim_;
};

}  // namespace

void run_attention_op(const OpContext& context) {
  const Op& op = context.op;
  if (op.runs.rows == 0) {
    const auto& visible = context.positions.visible;
    for (int64_t i = 0; i < std::ssize(visible); ++i)
      SampleOp(context, i, std::ssize(visible), visible[i][op.ring_step]).run();
    return;
  }
  // A softmax treats each head's square alike, so it can take them as runs.
  const bool reads_squares_first = op.kind == OpKind::head_mix || op.kind == OpKind::head_mix_transposed;
  const int64_t runs = context.in(reads_squares_first ? 1 : 0).rows / op.runs.rows;
  const std::vector<kernels::KeyRange> all(op.runs.rows, {0, op.runs.rows});
  for (int64_t run = 0; run < runs; ++run) SampleOp(context, run, runs, all).run();
}

}  // namespace shardlab
