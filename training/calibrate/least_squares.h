// Minimises  sum_i weight_i * sqrt(r_i^2 + k^2) / noise  +  |x|^2 / 2  within bounds. The first term is close to the
// mean absolute error, so one odd run cannot drag the fit. The second is the prior: each parameter is measured from its
// start, in prior widths.
//
// Each Levenberg-Marquardt step solves the linearised problem by reweighted least squares. Slopes come from finite
// differences, and from Broyden's update between those. A parameter is let move only if the data say more about it than
// the prior does, once the parameters chosen before it have explained what they can.
#pragma once

#include <functional>
#include <vector>

namespace shardlab::calibrate {

struct Observation {
  double weight = 1;
  std::vector<int> parameters;  ///< that the residual depends on
  /// log(predicted / measured). Different observations are asked at the same time.
  std::function<double(const std::vector<double>& x)> residual;
};

/// It includes zero.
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
