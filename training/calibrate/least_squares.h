// Minimises  sum_i weight_i * sqrt(r_i^2 + k^2) / noise  +  |x|^2 / 2  within bounds. The first term is close to the
// mean absolute error, so one odd run cannot drag the fit. The second is the prior: each parameter is measured from its
// start, in prior widths.
//
// Each Levenberg-Marquardt step solves the linearised problem by iteratively reweighted least squares. The Jacobian
// comes from finite differences, with Broyden updates in between. Parameters are chosen by forward selection: one is
// fitted only if, given those before it, the data say more about it than the prior does.
#pragma once

#include <functional>
#include <vector>

namespace shardlab::calibrate {

struct Observation {
  double weight = 1;
  std::vector<int> parameters;  ///< that the residual depends on
  /// log(predicted / measured). Called concurrently for different observations.
  std::function<double(const std::vector<double>& x)> residual;
};

/// A parameter's bounds, which include zero.
struct Range {
  double lower = 0;
  double upper = 0;
};

struct Solution {
  std::vector<double> x;
  std::vector<bool> determined;  ///< the others are left at zero
};

Solution solve(const std::vector<Observation>& observations, const std::vector<Range>& ranges);

}  // namespace shardlab::calibrate
