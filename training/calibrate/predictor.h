#pragma once

#include <map>

#include "program/program.h"
#include "shardlab/results.h"
#include "training/calibrate/figures.h"
#include "training/predict/time/timeline.h"

namespace shardlab::calibrate {

/// Predicts one measurement under any values of the figures. A run is compiled once, and then only timed again.
class Predictor {
 public:
  /// `row` is its index among those that the figures were found for. The measurement must outlive the predictor.
  Predictor(const Measurement& measurement, int row, const std::vector<Figure>& figures);

  /// `values` has one for each of the figures.
  StepTime time(const std::vector<double>& values);
  /// A run's estimate with the unfitted figures. No figure changes memory, so one estimate serves the whole fit.
  [[nodiscard]] Estimate estimate() const;

 private:
  StepTime time_on(const Machine& machine);

  const Measurement& measurement_;
  std::vector<std::pair<int, const FigureKind*>> figures_;
  Program program_;
  std::map<std::vector<double>, StepTime> cache_;
};

}  // namespace shardlab::calibrate
