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
      rotate(y, table, positions, inverse, y);
      EXPECT_TRUE(matches(y, expected, 4 * kRounding));
    }
  }
}

TEST(RopeArguments, APositionMustBeInTheTable) {
  Tensor x(DType::fp32, 1, 4);
  EXPECT_THROW(rotate(x, Tensor(DType::fp32, 3, 4), std::vector<std::int32_t>{3}, false, x), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
