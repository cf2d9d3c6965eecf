#include "kernels/delta_rule.h"

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(DeltaRule);

constexpr double kDeltaForwardError = 16 * kRounding;
constexpr double kDeltaBackwardError = 64 * kRounding;

/// q, k, v, the decay and beta, or their gradients.
template <typename Part>
using DeltaParts = std::array<Part, 5>;

struct DeltaProblem {
  /// The log decays are uniform in [strongest, 0].
  DeltaProblem(DType dtype, const DeltaShape& size, double strongest)
      : shape(size),
        q(dtype, size.tokens, size.heads * size.key_dim, "q"),
        k(dtype, size.tokens, q->cols, "k"),
        v(dtype, size.tokens, size.heads * size.value_dim, "v"),
        g(DType::fp32, size.tokens, size.heads, "g"),
        beta(dtype, size.tokens, size.heads, "beta"),
        dout(dtype, size.tokens, v->cols, "dout") {
    g.fill([&](int64_t r, int64_t c) { return strongest * std::abs(g(r, c)); });
    beta.fill([&](int64_t r, int64_t c) { return std::abs(beta(r, c)); });
  }

  [[nodiscard]] DeltaInputs inputs() const { return {q, k, v, g, beta}; }
  [[nodiscard]] DeltaParts<Table> tables() const { return {Table(q), Table(k), Table(v), Table(g), Table(beta)}; }

  [[nodiscard]] DeltaParts<Tensor> gradients(DType inverse_dtype, DType dtype) const {
    Tensor out(dtype, shape.tokens, v->cols);
    Tensor inverse(inverse_dtype, shape.tokens, shape.heads * kDeltaChunk);
    delta_rule(inputs(), out, inverse);
    const auto like = [&](const Tensor& x) { return Tensor(dtype, x->rows, x->cols); };
    DeltaParts<Tensor> result = {like(q), like(k), like(v), like(g), like(beta)};
    delta_rule_backward(inputs(), inverse, dout, {result[0], result[1], result[2], result[3], result[4]});
    return result;
  }

  DeltaShape shape;
  Tensor q, k, v, g, beta, dout;
};

/// The definition with doubles for inputs too, which finite differences need.
Table delta_recurrence(const DeltaShape& shape, const DeltaParts<Table>& inputs) {
  const int64_t width = shape.key_dim;
  Table out(shape.tokens, shape.heads * shape.value_dim);
  for (int64_t head = 0; head < shape.heads; ++head) {
    Table state(shape.value_dim, width);
    for (int64_t token = 0; token < shape.tokens; ++token) {
      const double* q = &inputs[0].values[(token * shape.heads + head) * width];
      const double* k = &inputs[1].values[(token * shape.heads + head) * width];
      const double q_factor = 1 / std::sqrt(std::inner_product(q, q + width, q, 1e-6) * static_cast<double>(width));
      const double k_factor = 1 / std::sqrt(std::inner_product(k, k + width, k, 1e-6));
      const double kept = std::exp(inputs[3](token, head));
      for (int64_t col = 0; col < shape.value_dim; ++col) {
        double* line = &state.at(col, 0);
        const double recalled = kept * k_factor * std::inner_product(k, k + width, line, 0.0);
        const double written = inputs[4](token, head) * (inputs[2](token, head * shape.value_dim + col) - recalled);
        for (int64_t d = 0; d < width; ++d) line[d] = kept * line[d] + k_factor * k[d] * written;
        out.at(token, head * shape.value_dim + col) = q_factor * std::inner_product(q, q + width, line, 0.0);
      }
    }
  }
  return out;
}

void expect_delta_output(const DeltaProblem& problem, DType dtype) {
  const DeltaShape& shape = problem.shape;
  Tensor expected(DType::fp32, shape.tokens, problem.v->cols);
  reference_delta_rule(problem.inputs(), expected);
  Tensor out(dtype, shape.tokens, problem.v->cols);
  Tensor inverse(dtype, shape.tokens, shape.heads * kDeltaChunk);
  delta_rule(problem.inputs(), out, inverse);
  EXPECT_TRUE(matches(out, std::cref(expected), kDeltaForwardError));
  EXPECT_TRUE(std::ranges::all_of(Table(inverse).values, [](double value) { return std::isfinite(value); }));
}

/// Differences for every element would be slow. So single elements are checked at the chunks' edges, and all of them
/// together along a random direction.
void expect_delta_gradients(const DeltaProblem& problem) {
  const DeltaShape& shape = problem.shape;
  const DeltaParts<Tensor> gradients = problem.gradients(DType::fp32, DType::fp32);
  const Table dout(problem.dout);
  DeltaParts<Table> inputs = problem.tables();
  for (std::size_t part = 0; part < inputs.size(); ++part) {
    SCOPED_TRACE(testing::Message() << "input " << part << " of " << shape.tokens << " tokens");
    const int64_t cols = inputs[part].cols;
    const Formula expected =
        gradient_by(inputs[part], [&] { return weighted_sum(delta_recurrence(shape, inputs), dout); });
    for (const int64_t token : {0, 1, 62, 63, 64, 127, 128, 199}) {
      if (token >= shape.tokens) break;
      EXPECT_NEAR(gradients[part](token, token % cols), expected(token, token % cols), kDeltaBackwardError) << token;
    }
    const Table direction(Tensor(DType::fp32, shape.tokens, cols, "direction"));
    double distance = 0;
    const double slope = slope_by(distance, [&] {
      DeltaParts<Table> moved = inputs;
      for (int64_t at = 0; at < shape.tokens * cols; ++at) moved[part].values[at] += distance * direction.values[at];
      return weighted_sum(delta_recurrence(shape, moved), dout);
    });
    EXPECT_NEAR(weighted_sum(Table(gradients[part]), direction), slope, 8 * kRounding * std::sqrt(shape.tokens * cols));
  }
}

TEST(ReferenceDeltaRule, GivesAWorkedExample) {
  // Both keys lie along the first axis. The state's first row becomes 4, decays to 2 and moves half way to 10.
  const std::vector<float> q = {3, 4, 0, 0, 7, 0, 0, 0};
  const std::vector<float> k = {5, 0, 0, 0, 9, 0, 0, 0};
  const std::vector<float> v = {8, 10};
  const std::vector<float> g = {-3, std::log(0.5F)};
  const std::vector<float> beta = {0.5F, 0.5F};
  Tensor out(DType::fp32, 2, 1);
  reference_delta_rule({matrix_of(q.data(), 2, 4), matrix_of(k.data(), 2, 4), matrix_of(v.data(), 2, 1),
                        matrix_of(g.data(), 2, 1), matrix_of(beta.data(), 2, 1)},
                       out);
  EXPECT_NEAR(out(0, 0), 4 * 0.6 / 2, 1e-6);
  EXPECT_NEAR(out(1, 0), 6.0 / 2, 1e-6);
}

TEST(ReferenceDeltaRule, IsTheRecurrenceThatGradientsAreCheckedAgainst) {
  DeltaProblem problem(DType::fp32, {30, 2, 6, 5}, -0.5);
  scale(0.001F, problem.k, problem.k);  // so short that the epsilon matters
  Tensor out(DType::fp32, 30, 10);
  reference_delta_rule(problem.inputs(), out);
  EXPECT_TRUE(matches(out, delta_recurrence(problem.shape, problem.tables()), 1e-14));
}

TEST_P(DeltaRule, ChunksMatchTheRecurrence) {
  for (const int64_t tokens : {0, 1, 63, 64, 65, 200}) {
    SCOPED_TRACE(tokens);
    for (const double strongest : {-0.02, -2.0}) expect_delta_output({dtype, {tokens, 2, 6, 19}, strongest}, dtype);
  }
  expect_delta_output({dtype, {130, 1, 64, 32}, 0}, dtype);
}

TEST_P(DeltaRule, GradientsMatchFiniteDifferences) {
  for (const int64_t tokens : {0, 1, 63, 64, 65, 200}) expect_delta_gradients({dtype, {tokens, 2, 6, 3}, -0.02});
  expect_delta_gradients({dtype, {130, 1, 5, 17}, -1});
}

TEST_P(DeltaRule, SurvivesDecaysThatWipeTheState) {
  DeltaProblem problem(dtype, {130, 2, 6, 3}, -0.1);
  // One head forgets everything always. The other remembers, but for a few tokens that make the cumulative log huge.
  for (int64_t token = 0; token < 130; ++token) problem.g.set(token, 0, -50);
  problem.g.set(3, 1, -1e6);
  problem.g.set(70, 1, -kInf);
  expect_delta_output(problem, dtype);
  expect_delta_gradients(problem);
}

TEST_P(DeltaRule, TakesRepeatedVeryShortAndZeroKeys) {
  DeltaProblem problem(dtype, {130, 1, 8, 4}, -0.001);
  problem.k.fill([&](int64_t r, int64_t c) { return r < 70 ? problem.k(0, c) : r % 2 * 0.001 * problem.k(r, c); });
  expect_delta_output(problem, dtype);
}

TEST_P(DeltaRule, ANarrowInverseCostsTheGradientsAboutOneRounding) {
  const DeltaProblem problem(dtype, {130, 2, 16, 8}, -0.1);
  const DeltaParts<Tensor> exact = problem.gradients(DType::fp32, DType::fp32);
  const DeltaParts<Tensor> narrow = problem.gradients(dtype, dtype);
  for (std::size_t part = 0; part < exact.size(); ++part) {
    const double largest = std::ranges::max(Table(exact[part]).values);
    EXPECT_TRUE(matches(narrow[part], std::cref(exact[part]), rounding_error(dtype, largest))) << part;
  }
}

TEST_P(DeltaRule, TheGateMatchesItsFormulaAndFiniteDifferences) {
  Tensor a(dtype, 11, 3, "a", 6);
  const Tensor a_log(dtype, 1, 3, "a_log");
  const Tensor dt_bias(dtype, 1, 3, "dt_bias", 3);
  const Tensor dg(dtype, 11, 3, "dg");
  Table wide_a(a);
  Table wide_log(a_log);
  Table wide_bias(dt_bias);
  const auto gate = [&] {
    Table result(11, 3);
    for (int64_t r = 0; r < 11; ++r) {
      for (int64_t c = 0; c < 3; ++c)
        result.at(r, c) = -std::exp(wide_log(0, c)) * std::log1p(std::exp(wide_a(r, c) + wide_bias(0, c)));
    }
    return result;
  };
  const auto loss = [&, weights = Table(dg)] { return weighted_sum(gate(), weights); };
  Tensor g(DType::fp32, 11, 3);
  decay(a, a_log, dt_bias, g);
  EXPECT_TRUE(matches(g, gate(), 1e-14));
  Tensor da(dg);
  decay_backward(da, a, a_log, dt_bias, da);
  EXPECT_TRUE(matches(da, gradient_by(wide_a, loss), 4 * kRounding));

  Tensor da_log(a_log);
  Tensor ddt_bias(dt_bias);
  accumulate_decay_gradients(dg, a, a_log, dt_bias, da_log, ddt_bias);
  EXPECT_TRUE(matches(
      da_log, [&](int64_t, int64_t c) { return a_log(0, c) + slope_by(wide_log.at(0, c), loss); }, 128 * kRounding));
  EXPECT_TRUE(matches(
      ddt_bias, [&](int64_t, int64_t c) { return dt_bias(0, c) + slope_by(wide_bias.at(0, c), loss); },
      32 * kRounding));

  a.set(0, 0, 2048);
  a.set(1, 0, -2048);
  decay(a, a_log, dt_bias, g);
  EXPECT_NEAR(g(0, 0), -std::exp(a_log(0, 0)) * (2048 + dt_bias(0, 0)), 1e-3);
  EXPECT_EQ(g(1, 0), 0);
}

TEST(DeltaRuleArguments, MustAgree) {
  DeltaProblem problem(DType::fp32, {3, 2, 4, 6}, -1);
  Tensor out(DType::fp32, 3, 12);
  Tensor inverse(DType::fp32, 3, 2 * kDeltaChunk);
  EXPECT_THROW(delta_rule(problem.inputs(), problem.q, inverse), std::logic_error);
  EXPECT_THROW(delta_rule(problem.inputs(), out, inverse->col_range(0, kDeltaChunk)), std::logic_error);
  const ConstMatrix odd = problem.q->col_range(0, 7);
  EXPECT_THROW(delta_rule({odd, odd, problem.v, problem.g, problem.beta}, out, inverse), std::logic_error);
  EXPECT_THROW(delta_rule_backward(problem.inputs(), inverse, out, {}), std::logic_error);
  EXPECT_THROW(decay(problem.g, problem.g, problem.g, problem.beta), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
