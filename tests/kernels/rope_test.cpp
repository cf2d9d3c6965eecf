#include "kernels/rope.h"

#include <complex>

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

SHARDLAB_KERNEL_SUITE(Rope);

double angle(int64_t position, int64_t pair) { return static_cast<double>(position) * std::pow(0.8, pair); }

TEST_P(Rope, TurnsEachPairAsAComplexNumberInPlace) {
  const std::vector<std::int32_t> positions = {4, 0, 8, 4};
  for (const int64_t half : {1, 4, 16, 21}) {
    Tensor table(DType::fp32, 9, 2 * half);
    table.fill([&](int64_t r, int64_t c) { return c < half ? std::cos(angle(r, c)) : std::sin(angle(r, c - half)); });
    const Tensor x(dtype, 4, 3 * 2 * half, "x");
    for (const bool inverse : {false, true}) {
      const auto expected = [&](int64_t row, int64_t col) {
        const int64_t real_col = col - col % (2 * half) + col % half;
        const std::complex turned = std::complex(x(row, real_col), x(row, real_col + half)) *
                                    std::polar(1.0, (inverse ? -1 : 1) * angle(positions[row], col % half));
        return col == real_col ? turned.real() : turned.imag();
      };
      Tensor y(x);
      rotate(y, table, positions, {.head_dim = 2 * half}, inverse, y);
      EXPECT_TRUE(matches(y, expected, 4 * kRounding));
    }
  }
}

TEST_P(Rope, TurnsPartOfEachHeadInEitherPairingByAScaledTable) {
  const std::vector<std::int32_t> positions = {4, 0, 8};
  for (const int64_t half : {1, 4, 21}) {
    Tensor table(DType::fp32, 9, 2 * half);
    table.fill(
        [&](int64_t r, int64_t c) { return 1.25 * (c < half ? std::cos(angle(r, c)) : std::sin(angle(r, c - half))); });
    for (const RopeLayout layout :
         {RopeLayout{2 * half, 0, true}, {2 * half + 5, 0, false}, {2 * half + 5, 3, false}, {2 * half + 5, 5, true}}) {
      const Tensor x(dtype, 3, 2 * layout.head_dim, "x");
      for (const bool inverse : {false, true}) {
        Table expected(x);
        for (int64_t row = 0; row < 3; ++row) {
          for (const int64_t start : {layout.first, layout.head_dim + layout.first}) {
            for (int64_t pair = 0; pair < half; ++pair) {
              double& real = expected.at(row, start + (layout.pairs_neighbours ? 2 * pair : pair));
              double& imaginary = expected.at(row, start + (layout.pairs_neighbours ? 2 * pair + 1 : half + pair));
              const std::complex turned =
                  std::complex(real, imaginary) * std::polar(1.25, (inverse ? -1 : 1) * angle(positions[row], pair));
              real = turned.real();
              imaginary = turned.imag();
            }
          }
        }
        Tensor y(dtype, 3, x->cols);
        rotate(x, table, positions, layout, inverse, y);
        EXPECT_TRUE(matches(y, expected, 5 * kRounding));
        Tensor in_place(x);
        rotate(in_place, table, positions, layout, inverse, in_place);
        EXPECT_TRUE(same_bits(y, in_place));
      }
    }
  }
}

TEST(RopeArguments, TheTurningChannelsMustLieWithinWholeHeads) {
  Tensor x(DType::fp32, 1, 12);
  const Tensor table(DType::fp32, 1, 4);
  const std::vector<std::int32_t> positions = {0};
  for (const RopeLayout layout : {RopeLayout{0, 0}, {5, 0}, {2, 0}, {6, 3}, {6, -1}}) {
    EXPECT_THROW(rotate(x, table, positions, layout, false, x), std::logic_error);
  }
}

TEST(RopeArguments, APositionMustBeInTheTable) {
  Tensor x(DType::fp32, 1, 4);
  EXPECT_THROW(rotate(x, Tensor(DType::fp32, 3, 4), std::vector<std::int32_t>{3}, {.head_dim = 4}, false, x),
               std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
