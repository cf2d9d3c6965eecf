#pragma once

#include "training/calibrate/figures.h"
#include "training/calibrate/scores.h"

namespace shardlab::calibrate {

struct Options {
  FigureSelection choice;
  bool score_only = false;
  int folds = 0;  ///< of the cross-validation; zero for none
};

/// A prediction for each row, and their errors.
struct Trial {
  std::vector<Prediction> predictions;
  Scores scores;
};

struct Calibration {
  Measurements measurements;
  std::vector<Figure> figures;
  Trial before;
  std::optional<Trial> after;
  std::optional<Trial> held_out;  ///< each run is predicted by a fit that saw no run of its model
};

Calibration calibrate(Measurements measurements, const Options& options);

}  // namespace shardlab::calibrate
