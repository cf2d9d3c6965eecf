#pragma once

#include <map>

#include "program/program.h"
#include "training/calibrate/calibrate.h"
#include "training/predict/time/timeline.h"

namespace shardlab::calibrate {

/// Predicts one measurement under any values of the figures. A run is compiled once, and then only timed again.
class Predictor {
 public:
  /// `row` is its index among those that the figures were found for. The measurement must outlive the predictor.
  Predictor(const Measurement& measurement, int row, const std::vector<Figure>& figures);

  /// `values` has one for each of the figures.
  Prediction predict(const std::vector<double>& values);

 private:
  StepTime time_on(const Machine& machine);

  const Measurement& measurement_;
  std::vector<std::pair<int, const FigureKind*>> figures_;
  Program program_;
  Prediction memory_;  ///< no figure changes memory, so one estimate serves the whole fit
  std::map<std::vector<double>, StepTime> cache_;
};

}  // namespace shardlab::calibrate
