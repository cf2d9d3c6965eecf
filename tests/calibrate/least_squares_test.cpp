#include "training/calibrate/least_squares.h"

#include <gtest/gtest.h>

#include <cmath>

namespace shardlab::calibrate {
namespace {

using Unknowns = std::vector<double>;

constexpr Range kWide{-10, 10};

Observation line(double first, double second, double target) {
  return {20, {0, 1}, [=](const Unknowns& x) { return first * x[0] + second * x[1] - target; }};
}

TEST(LeastSquares, FindsTheMedianAndNotTheMean) {
  const Solution solution = solve({line(1, 0, 1), line(1, 0, 2), line(1, 0, 9)}, {kWide, kWide});
  EXPECT_NEAR(solution.x[0], 2, 0.01);
  EXPECT_EQ(solution.determined, std::vector({true, false}));
  EXPECT_EQ(solution.x[1], 0);
}

TEST(LeastSquares, MovesOneOfTwoUnknownsThatCannotBeToldApart) {
  const Solution solution = solve({line(0.2, 0.1, 0.2), line(0.4, 0.2, 0.4)}, {kWide, kWide});
  EXPECT_EQ(solution.determined, std::vector({true, false}));
  EXPECT_NEAR(solution.x[0], 1, 0.01);
}

TEST(LeastSquares, TurnsToTheOtherOnceTheFirstIsAtItsBound) {
  const Solution solution = solve({line(0.2, 0.1, 0.2)}, {{-1, 0.5}, kWide});
  EXPECT_EQ(solution.x[0], 0.5);
  EXPECT_NEAR(solution.x[1], 1, 0.02);
}

TEST(LeastSquares, FindsAnUnknownThatHasNoSlopeAtItsStart) {
  const Observation starved{20, {0}, [](const Unknowns& x) { return std::log(std::max(1.5, std::exp(x[0])) / 3); }};
  EXPECT_NEAR(solve({starved}, {kWide}).x[0], std::log(3), 0.01);
}

}  // namespace
}  // namespace shardlab::calibrate
