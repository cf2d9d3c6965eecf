#include "kernels/gemm.h"

#include <thread>

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Gemm);

constexpr std::array kLayouts = {Layout::nt, Layout::nn, Layout::tn};

struct Operands {
  Operands(Layout order, DType dtype, GemmShape size)
      : layout(order),
        a(dtype, layout == Layout::tn ? size.k : size.m, layout == Layout::tn ? size.m : size.k, "a"),
        b(dtype, layout == Layout::nt ? size.n : size.k, layout == Layout::nt ? size.k : size.n, "b") {}

  void set_a(int64_t i, int64_t p, double value) { layout == Layout::tn ? a.set(p, i, value) : a.set(i, p, value); }
  void set_b(int64_t p, int64_t j, double value) { layout == Layout::nt ? b.set(j, p, value) : b.set(p, j, value); }

  Layout layout;
  Tensor a;
  Tensor b;
};

/// Partial sums of k terms in [-1, 1] reach about sqrt(k), and k roundings of them add up like a random walk.
double sum_error(int64_t k) { return 4 * kRounding * static_cast<double>(k + 4); }

void expect_reference(const Operands& operands, DType c_dtype, GemmShape size, Epilogue epilogue, bool keep_input) {
  SCOPED_TRACE(testing::Message() << "layout " << static_cast<int>(operands.layout) << ", k " << size.k);
  Tensor c = epilogue.accumulate ? Tensor(c_dtype, size.m, size.n, "c") : Tensor(c_dtype, size.m, size.n);
  Tensor input(c_dtype, size.m, size.n);
  Tensor expected_c(DType::fp32, size.m, size.n);
  Tensor expected_input(DType::fp32, size.m, size.n);
  convert(c, expected_c);
  if (keep_input) epilogue.pre_activation = input;
  gemm(operands.layout, operands.a, operands.b, c, epilogue);
  if (keep_input) epilogue.pre_activation = expected_input;
  reference_gemm(operands.layout, operands.a, operands.b, expected_c, epilogue);
  EXPECT_TRUE(matches(c, std::cref(expected_c), sum_error(size.k)));
  EXPECT_TRUE(matches(input, std::cref(expected_input), sum_error(size.k)));
}

TEST(ReferenceGemm, GivesAWorkedExample) {
  const std::vector<float> a = {1, 2, 3, 4};
  const std::vector<float> b = {5, 6, 7, 8};
  const std::vector<float> bias = {100, 200};
  const auto product = [&](Layout layout, const Epilogue& epilogue) {
    std::vector<float> c = {1, 1, 1, 1};
    reference_gemm(layout, matrix_of(a.data(), 2, 2), matrix_of(b.data(), 2, 2), matrix_of(c.data(), 2, 2), epilogue);
    return c;
  };
  EXPECT_EQ(product(Layout::nt, {}), (std::vector<float>{5 + 12, 7 + 16, 15 + 24, 21 + 32}));
  EXPECT_EQ(product(Layout::nn, {}), (std::vector<float>{5 + 14, 6 + 16, 15 + 28, 18 + 32}));
  EXPECT_EQ(product(Layout::tn, {}), (std::vector<float>{5 + 21, 6 + 24, 10 + 28, 12 + 32}));
  EXPECT_EQ(product(Layout::nn, {.scale = 2, .accumulate = true, .bias = matrix_of(bias.data(), 1, 2)}),
            (std::vector<float>{38 + 101, 44 + 201, 86 + 101, 100 + 201}));
}

TEST_P(Gemm, MatchesTheTripleLoopOnEveryEdgeTile) {
  for (const Layout layout : kLayouts) {
    for (const int64_t m : {0, 1, 2, 3, 4, 5, 6, 19}) {
      for (const int64_t n : {0, 1, 16, 23, 48, 64, 67}) {
        for (const int64_t k : {0, 1, 8, 33}) expect_reference({layout, dtype, {m, n, k}}, dtype, {m, n, k}, {}, false);
      }
    }
  }
}

TEST_P(Gemm, AppliesEveryEpilogueOnceAcrossBlocksAndPasses) {
  const std::vector<GemmShape> sizes = {{13, 130, 34},  {7, 70, 2101}, {2101, 5, 7},
                                        {3, 1100, 520}, {100, 99, 98}, {8, 64, 0}};
  for (const Layout layout : kLayouts) {
    for (const GemmShape size : sizes) {
      const Operands operands(layout, dtype, size);
      const Tensor bias(dtype, 1, size.n, "bias");
      expect_reference(operands, dtype, size, {}, false);
      expect_reference(operands, DType::fp32, size, {.scale = 0.5F, .accumulate = true}, false);
      expect_reference(operands, dtype, size, {.accumulate = true, .bias = bias}, false);
      expect_reference(operands, dtype, size, {.bias = bias, .activation = Activation::silu}, false);
      expect_reference(operands, DType::bf16, size, {.scale = -0.3F, .bias = bias}, true);
      expect_reference(operands, dtype, size, {.accumulate = true, .activation = Activation::gelu_tanh}, true);
      if (size.k > 100) continue;
      expect_reference(operands, dtype, size, {.bias = bias, .activation = Activation::gelu}, true);
      expect_reference(operands, dtype, size, {.activation = Activation::sigmoid}, false);
    }
  }
}

TEST_P(Gemm, InfinityAndNanReachTheirOwnRowsAndColumnsOnly) {
  const GemmShape size = {9, 21, 7};
  for (const Layout layout : kLayouts) {
    Operands operands(layout, dtype, size);
    operands.set_a(2, 6, kInf);
    operands.set_b(6, 3, 0);
    operands.set_a(4, 0, kNan);
    operands.set_b(1, 20, -kInf);
    expect_reference(operands, dtype, size, {}, false);
  }
}

TEST_P(Gemm, SumsInFp32AndOverflowsOnlyWhenRoundingToFp16) {
  Tensor a(dtype, 3, 2);
  Tensor b(dtype, 1, 2);
  const std::array<std::array<double, 2>, 3> rows = {{{256, -255}, {128, 128}, {0x1p-14, 0}}};
  a.fill([&](int64_t row, int64_t col) { return rows[row][col]; });
  b.fill([](int64_t, int64_t) { return 256; });
  Tensor c(DType::fp16, 3, 1);
  gemm(Layout::nt, a, b, c);
  EXPECT_EQ(c(0, 0), 256);
  EXPECT_EQ(c(1, 0), kInf);
  gemm(Layout::nt, a, b, c, {.scale = 0x1p-19F});
  EXPECT_EQ(c(1, 0), 0.125);
  EXPECT_EQ(c(2, 0), 0);
}

TEST_P(Gemm, BitsDoNotDependOnAlignmentStrideThreadOrHistory) {
  for (const Layout layout : kLayouts) {
    for (const GemmShape size : {GemmShape{1, 33, 70}, {37, 1, 70}, {3, 4, 6}, {20, 64, 40}, {37, 75, 1100}}) {
      const Operands operands(layout, dtype, size);
      Tensor first(DType::fp32, size.m, size.n);
      std::thread([&] { gemm(layout, operands.a, operands.b, first); }).join();
      for (const int64_t offset : {0, 2, 301}) {
        Tensor a(dtype, operands.a->rows, operands.a->cols, offset, offset);
        Tensor b(dtype, operands.b->rows, operands.b->cols, offset, offset);
        Tensor again(DType::fp32, size.m, size.n, offset, offset);
        gemm(layout, a, b, again);  // leaves NaNs in the scratch memory
        convert(operands.a, a);
        convert(operands.b, b);
        gemm(layout, a, b, again);
        EXPECT_TRUE(same_bits(first, again)) << size.m << " x " << size.n << " at offset " << offset;
      }
    }
  }
}

TEST(GemmArguments, MustAgree) {
  const Tensor a(DType::fp32, 2, 3);
  Tensor c(DType::fp32, 2, 2);
  EXPECT_THROW(gemm(Layout::nn, a, a, c), std::logic_error);
  EXPECT_THROW(gemm(Layout::tn, a, a, c), std::logic_error);
  EXPECT_THROW(gemm(Layout::nt, a, Tensor(DType::bf16, 2, 3), c), std::logic_error);
  EXPECT_THROW(gemm(Layout::nt, a, a, c, {.bias = a}), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
