#include "kernels/attention.h"

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Attention);

/// Each query sees the `window` keys that end at its own position plus `shift`.
std::vector<KeyRange> sliding_mask(int queries, int keys, int shift, int window) {
  std::vector<KeyRange> visible(queries);
  for (int query = 0; query < queries; ++query) {
    visible[query] = {std::clamp(query + shift + 1 - window, 0, keys), std::clamp(query + shift + 1, 0, keys)};
  }
  return visible;
}

struct Problem {
  int queries, keys, heads, kv_heads, head_dim, shift, window;
};

/// The textbook formulas, with every score stored, in double precision.
struct Expected {
  Expected(const Problem& size, std::span<const KeyRange> visible, const Table& q, const Table& k, const Table& v,
           const Table& dout)
      : out(size.queries, q.cols), lse(size.queries, size.heads), dq(out), dk(size.keys, k.cols), dv(dk) {
    const int64_t width = size.head_dim;
    const double scale = 1 / std::sqrt(size.head_dim);
    for (int64_t head = 0; head < size.heads; ++head) {
      const int64_t mine = head * width;
      const int64_t shared = head / (size.heads / size.kv_heads) * width;
      for (int64_t i = 0; i < size.queries; ++i) {
        std::vector<double> weight(size.keys);
        std::vector<double> dp(size.keys);
        for (int64_t j = visible[i].begin; j < visible[i].end; ++j) {
          weight[j] = std::exp(scale * sum_over(width, [&](int64_t d) { return q(i, mine + d) * k(j, shared + d); }));
          dp[j] = sum_over(width, [&](int64_t d) { return dout(i, mine + d) * v(j, shared + d); });
        }
        const double total = sum_over(size.keys, [&](int64_t j) { return weight[j]; });
        const double mean_dp = sum_over(size.keys, [&](int64_t j) { return weight[j] / total * dp[j]; });
        lse.at(i, head) = std::log(total);
        for (int64_t j = visible[i].begin; j < visible[i].end; ++j) {
          const double p = weight[j] / total;
          for (int64_t d = 0; d < width; ++d) {
            out.at(i, mine + d) += p * v(j, shared + d);
            dv.at(j, shared + d) += p * dout(i, mine + d);
            dq.at(i, mine + d) += scale * p * (dp[j] - mean_dp) * k(j, shared + d);
            dk.at(j, shared + d) += scale * p * (dp[j] - mean_dp) * q(i, mine + d);
          }
        }
      }
    }
  }

  Table out, lse, dq, dk, dv;
};

/// Scores reach about 8, and a probability inherits their absolute error; gradients sum many such terms.
constexpr double kForwardError = 32 * kRounding;
constexpr double kBackwardError = 128 * kRounding;

TEST_P(Attention, MatchesTheTextbookForwardAndBackward) {
  const std::vector<Problem> problems = {{1, 1, 1, 1, 8, 0, 1},        {37, 37, 4, 2, 6, 0, 37},
                                         {161, 161, 2, 1, 32, 0, 161}, {70, 300, 3, 3, 20, 230, 150},
                                         {100, 40, 2, 2, 64, -45, 9},  {33, 129, 2, 1, 16, 500, 1000},
                                         {5, 0, 1, 1, 8, 0, 1},        {0, 5, 1, 1, 8, 0, 1}};
  for (const Problem& size : problems) {
    const Tensor q(dtype, size.queries, size.heads * size.head_dim, "q", 2);
    const Tensor k(dtype, size.keys, size.kv_heads * size.head_dim, "k", 2);
    const Tensor v(dtype, k->rows, k->cols, "v");
    const Tensor dout(dtype, q->rows, q->cols, "dout");
    const std::vector<KeyRange> visible = sliding_mask(size.queries, size.keys, size.shift, size.window);
    const AttentionInputs inputs = {q, k, v, size.head_dim, visible};
    const Expected expected(size, visible, Table(q), Table(k), Table(v), Table(dout));

    Tensor out(dtype, q->rows, q->cols);
    Tensor lse(DType::fp32, q->rows, size.heads);
    attend(inputs, out, lse);
    EXPECT_TRUE(matches(out, expected.out, kForwardError));
    EXPECT_TRUE(matches(lse, expected.lse, kForwardError));

    // An unrounded output, so that 16-bit gradients are held to a single rounding too.
    Tensor wide_out(DType::fp32, q->rows, q->cols);
    attend(inputs, wide_out, lse);
    Tensor dq(dtype, q->rows, q->cols);
    Tensor dk(dtype, k->rows, k->cols);
    Tensor dv(dtype, k->rows, k->cols);
    attend_backward(inputs, dout, wide_out, lse, dq, dk, dv);
    EXPECT_TRUE(matches(dq, expected.dq, kBackwardError));
    EXPECT_TRUE(matches(dk, expected.dk, kBackwardError));
    EXPECT_TRUE(matches(dv, expected.dv, kBackwardError));
  }
}

TEST_P(Attention, BackwardOverPartsOfTheKeysAddsUpToTheWhole) {
  const Tensor q(dtype, 50, 16, "q");
  const Tensor k(dtype, 50, 8, "k");
  const Tensor v(dtype, 50, 8, "v");
  const Tensor dout(dtype, 50, 16, "dout");
  const std::vector<KeyRange> causal = sliding_mask(50, 50, 0, 50);
  const Expected expected({50, 50, 2, 1, 8, 0, 50}, causal, Table(q), Table(k), Table(v), Table(dout));
  Tensor out(DType::fp32, 50, 16);
  Tensor lse(DType::fp32, 50, 2);
  attend({q, k, v, 8, causal}, out, lse);

  Tensor dq(DType::fp32, 50, 16);
  Tensor dq_part(dq);
  Tensor dk(dtype, 50, 8);
  Tensor dv(dtype, 50, 8);
  fill_zero(dq);
  for (const int first : {0, 25}) {
    const std::vector<KeyRange> visible = sliding_mask(50, 25, -first, 50);
    attend_backward({q, k->row_range(first, 25), v->row_range(first, 25), 8, visible}, dout, out, lse, dq_part,
                    dk->row_range(first, 25), dv->row_range(first, 25));
    add(dq, dq_part, dq);
  }
  EXPECT_TRUE(matches(dq, expected.dq, kBackwardError));
  EXPECT_TRUE(matches(dk, expected.dk, kBackwardError));
  EXPECT_TRUE(matches(dv, expected.dv, kBackwardError));
}

TEST_P(Attention, SurvivesHugeScoresAndPassesOnANanOnlyWhereItIsSeen) {
  Tensor q(dtype, 3, 1);
  Tensor k(dtype, 3, 1);
  const Tensor v(dtype, 3, 1, "v");
  q.fill([](int64_t, int64_t) { return 100; });
  k.set(0, 0, -100);
  k.set(1, 0, 100);
  Tensor out(dtype, 3, 1);
  Tensor lse(DType::fp32, 3, 1);
  attend({q, k, v, 1, sliding_mask(3, 3, 0, 3)}, out, lse);
  EXPECT_TRUE(matches(
      out, [&](int64_t row, int64_t) { return row < 2 ? v(row, 0) : kNan; }, 0));
  EXPECT_EQ(lse(0, 0), -10000);
  EXPECT_EQ(lse(1, 0), 10000);
}

TEST_P(Attention, UnfusedSoftmaxAndItsBackwardMatchTheirFormulasInPlace) {
  const std::vector<KeyRange> visible = sliding_mask(45, 41, -2, 35);
  const Tensor x(dtype, 90, 41, "x", 4);
  const auto weight = [&](int64_t row, int64_t col) {
    return col >= visible[row % 45].begin && col < visible[row % 45].end ? std::exp(x(row, col)) : 0;
  };
  const auto softmax = [&](int64_t row, int64_t col) {
    return weight(row, col) == 0 ? 0 : weight(row, col) / sum_over(41, [&](int64_t key) { return weight(row, key); });
  };
  Tensor y(x);
  masked_softmax(y, visible, y);
  EXPECT_TRUE(matches(y, softmax, [&](int64_t row, int64_t col) { return 12 * kRounding * softmax(row, col); }));

  const Tensor dy(dtype, 90, 41, "dy");
  const auto gradient = [&](int64_t row, int64_t col) {
    return y(row, col) * (dy(row, col) - sum_over(41, [&](int64_t key) { return y(row, key) * dy(row, key); }));
  };
  Tensor dx(dy);
  softmax_backward(dx, y, dx);
  EXPECT_TRUE(matches(dx, gradient, 4 * kRounding));
}

/// Four heads on two KV heads, with every option set. The first two queries see no key.
struct AttentionWithOptions {
  static constexpr int kHeads = 4;
  static constexpr int kHeadDim = 3;

  AttentionWithOptions(DType dtype, int query_count, int key_count, int value_width)
      : queries(query_count),
        keys(key_count),
        value_dim(value_width),
        visible(sliding_mask(queries, keys, -2, keys)),
        q(dtype, queries, kHeads * kHeadDim, "q", 2),
        k(dtype, keys, 2 * kHeadDim, "k", 2),
        v(dtype, keys, 2 * value_dim, "v"),
        sinks(dtype, 1, kHeads, "sinks", 3),
        dout(dtype, queries, kHeads * value_dim, "dout") {}

  [[nodiscard]] AttentionInputs inputs() const { return {q, k, v, kHeadDim, visible, value_dim, 0.75F, 2.5F, sinks}; }

  /// The output and lse in double precision.
  [[nodiscard]] std::pair<Table, Table> textbook() const {
    Table out(queries, kHeads * value_dim);
    Table lse(queries, kHeads);
    for (int head = 0; head < kHeads; ++head) {
      for (int i = 0; i < queries; ++i) {
        double total = std::exp(wide_sinks(0, head));
        for (int j = visible[i].begin; j < visible[i].end; ++j) {
          double score = 0;
          for (int d = 0; d < kHeadDim; ++d)
            score += wide_q(i, head * kHeadDim + d) * wide_k(j, head / 2 * kHeadDim + d);
          const double weight = std::exp(2.5 * std::tanh(0.75 * score / 2.5));
          total += weight;
          for (int d = 0; d < value_dim; ++d)
            out.at(i, head * value_dim + d) += weight * wide_v(j, head / 2 * value_dim + d);
        }
        for (int d = 0; d < value_dim; ++d) out.at(i, head * value_dim + d) /= total;
        lse.at(i, head) = std::log(total);
      }
    }
    return {out, lse};
  }

  int queries, keys, value_dim;
  std::vector<KeyRange> visible;
  Tensor q, k, v, sinks, dout;
  Table wide_q{q}, wide_k{k}, wide_v{v}, wide_sinks{sinks}, wide_dout{dout};
};

TEST_P(Attention, TakesNarrowerOrWiderValuesAScaleACapAndSinksAcrossBlocks) {
  for (const int value_dim : {2, 17}) {
    const AttentionWithOptions problem(dtype, 140, 135, value_dim);
    Tensor out(dtype, 140, 4 * value_dim);
    Tensor lse(DType::fp32, 140, 4);
    attend(problem.inputs(), out, lse);
    const auto expected = problem.textbook();
    EXPECT_TRUE(matches(out, expected.first, kForwardError));
    EXPECT_TRUE(matches(lse, expected.second, kForwardError));
  }
}

TEST_P(Attention, GradientsUnderEveryOptionMatchFiniteDifferences) {
  for (const int value_dim : {2, 5}) {
    AttentionWithOptions problem(dtype, 9, 7, value_dim);
    Tensor out(DType::fp32, 9, 4 * value_dim);
    Tensor lse(DType::fp32, 9, 4);
    attend(problem.inputs(), out, lse);
    Tensor dq(problem.q);
    Tensor dk(problem.k);
    Tensor dv(problem.v);
    attend_backward(problem.inputs(), problem.dout, out, lse, dq, dk, dv);
    const auto loss = [&] { return weighted_sum(problem.textbook().first, problem.wide_dout); };
    EXPECT_TRUE(matches(dq, gradient_by(problem.wide_q, loss), kForwardError));
    EXPECT_TRUE(matches(dk, gradient_by(problem.wide_k, loss), kForwardError));
    EXPECT_TRUE(matches(dv, gradient_by(problem.wide_v, loss), kForwardError));

    Tensor dsinks(dtype, 1, 4);
    dsinks.fill([](int64_t, int64_t) { return 0.5; });
    accumulate_sink_gradients(problem.dout, out, lse, problem.sinks, dsinks);
    const Formula added = gradient_by(problem.wide_sinks, loss);
    EXPECT_TRUE(matches(
        dsinks, [&](int64_t, int64_t head) { return 0.5 + added(0, head); }, kForwardError));
  }
}

TEST_P(Attention, PartsMergeWithValuesOfAnotherWidthAndTheSinksInTheFirst) {
  const AttentionWithOptions problem(dtype, 20, 16, 5);
  Tensor out(DType::fp32, 20, 20);
  Tensor lse(DType::fp32, 20, 4);
  Tensor later_out(out);
  Tensor later_lse(lse);
  for (const int first : {0, 8}) {
    const std::vector<KeyRange> visible = sliding_mask(20, 8, -2 - first, 16);
    AttentionInputs part = problem.inputs();
    part.k = part.k.row_range(first, 8);
    part.v = part.v.row_range(first, 8);
    part.visible = visible;
    if (first > 0) part.sinks = {};
    attend(part, first == 0 ? out : later_out, first == 0 ? lse : later_lse);
  }
  merge_attention({out, lse}, {later_out, later_lse}, out, lse);
  const auto expected = problem.textbook();
  EXPECT_TRUE(matches(out, expected.first, kForwardError));
  EXPECT_TRUE(matches(lse, expected.second, kForwardError));
}

TEST_P(Attention, UnfusedSoftmaxTakesSinksAndGivesTheirGradient) {
  const std::vector<KeyRange> visible = sliding_mask(21, 19, -2, 17);
  const Tensor x(dtype, 63, 19, "x", 4);
  const Tensor dp(dtype, 63, 19, "dp");
  Tensor sinks(dtype, 1, 3, "sinks", 4);
  sinks.set(0, 2, 200);  // overflows unless the shift covers it
  Table wide_sinks(sinks);
  const Table scores(x);
  const auto softmax = [&] {
    Table p(63, 19);
    for (int64_t row = 0; row < 63; ++row) {
      const KeyRange range = visible[row % 21];
      double total = std::exp(wide_sinks(0, row / 21));
      for (int64_t key = range.begin; key < range.end; ++key) total += std::exp(scores(row, key));
      for (int64_t key = range.begin; key < range.end; ++key) p.at(row, key) = std::exp(scores(row, key)) / total;
    }
    return p;
  };
  Tensor in_place(x);
  masked_softmax(in_place, visible, in_place, sinks);
  EXPECT_TRUE(matches(in_place, softmax(), 4 * kRounding));

  Tensor p(DType::fp32, 63, 19);
  masked_softmax(x, visible, p, sinks);
  Tensor dsinks(dtype, 1, 3);
  dsinks.fill([](int64_t, int64_t) { return 0.5; });
  accumulate_sink_gradients(dp, p, dsinks);
  const Formula added = gradient_by(wide_sinks, [&] { return weighted_sum(softmax(), Table(dp)); });
  EXPECT_TRUE(matches(
      dsinks, [&](int64_t, int64_t head) { return 0.5 + added(0, head); }, kForwardError));
}

TEST(AttentionArguments, MustAgreeWithTheOptions) {
  const AttentionWithOptions problem(DType::fp32, 3, 3, 5);
  Tensor out(DType::fp32, 3, 20);
  Tensor lse(DType::fp32, 3, 4);
  const auto attend_with = [&](auto change) {
    AttentionInputs inputs = problem.inputs();
    change(inputs);
    attend(inputs, out, lse);
  };
  EXPECT_THROW(attend_with([](AttentionInputs& inputs) { inputs.value_dim = 0; }), std::logic_error);
  EXPECT_THROW(attend_with([](AttentionInputs& inputs) { inputs.score_cap = -1; }), std::logic_error);
  EXPECT_THROW(attend_with([](AttentionInputs& inputs) { inputs.sinks.cols = 2; }), std::logic_error);
  EXPECT_THROW(masked_softmax(out, problem.visible, out, problem.sinks), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
