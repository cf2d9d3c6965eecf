// How far predictions are from measurements. Every error is a mean of |predicted / measured - 1|, or a share of cases.
#pragma once

#include <map>

#include "shardlab/results.h"
#include "training/calibrate/measurement.h"

namespace shardlab::calibrate {

struct Prediction {
  double seconds = 0;
  StepParts parts;  ///< of a run, as are the rest
  bool fits = true;
  std::array<double, kMemoryMeasures.size()> memory_bytes{};
};

/// `verdict` is the share of wrong answers to "does it fit". `regret` is how much slower than the best of a sweep the
/// plan that we would pick ran. `time` is that of a GEMM or a collective.
inline constexpr std::array kMeasures{"step",   "resident", "peak_allocated", "peak_reserved", "verdict",
                                      "regret", "time"};

/// By measure. One that nothing was measured for is absent.
using Errors = std::map<std::string, double>;

struct Scores {
  std::map<std::string, Errors> suites;
  Errors mean_of_suites;
};

/// There is a prediction for each row.
Scores score(const std::vector<Measurement>& rows, const std::vector<Prediction>& predictions);

}  // namespace shardlab::calibrate
