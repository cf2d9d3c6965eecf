#pragma once

#include <algorithm>
#include <map>

#include "shardlab/results.h"
#include "training/calibrate/figures.h"

namespace shardlab::calibrate {

struct Prediction {
  double seconds = 0;
  StepParts parts;  ///< of a run, as are the rest
  bool fits = true;
  std::array<double, kMemoryMeasures.size()> memory_bytes{};
};

/// `verdict` is the share of wrong answers to "does it fit". `regret` is how much slower than the best of a sweep the
/// plan that we would pick ran. `time` is that of a GEMM or a collective.
inline constexpr std::array kMeasures{"step",   "resident", "peak_allocated", "peak_reserved",
                                      "device", "verdict",  "regret",         "time"};

/// By measure: a mean of |predicted / measured - 1|, or a share of cases. One that nothing was measured for is absent.
using Errors = std::map<std::string, double>;

struct Scores {
  std::map<std::string, Errors> suites;
  Errors mean_of_suites;
};

/// There is a prediction for each row.
Scores score(const std::vector<Measurement>& rows, const std::vector<Prediction>& predictions);

struct Options {
  FigureSelection choice;
  bool score_only = false;
  int folds = 0;  ///< of the cross-validation; zero for none
  bool leaves_suites_out = false;
};

/// A prediction for each row, and their errors.
struct Evaluation {
  std::vector<Prediction> predictions;
  Scores scores;
};

struct Calibration {
  Measurements measurements;
  std::vector<Figure> figures;
  Evaluation before;
  std::optional<Evaluation> after;
  std::optional<Evaluation> held_out;        ///< each run is predicted by a fit that saw no run of its model
  std::optional<Evaluation> suite_left_out;  ///< likewise, of its suite

  /// A figure that ends at a bound stands for some cause that the model lacks, and so the fit has failed.
  [[nodiscard]] bool has_failed() const { return std::ranges::any_of(figures, &Figure::is_at_bound); }
};

Calibration calibrate(Measurements measurements, const Options& options);

// These two write every file in full before they replace any, and return the paths written.

/// For each card and profile with a fitted figure, a file that is `from` it and states those figures. It replaces only
/// files that it wrote itself.
Names write_derived_files(const Calibration& calibration, const std::filesystem::path& directory);

/// Rewrites the figures in `directory`, which holds the cards/ and frameworks/ that this binary was built from.
Names update_presets(const Calibration& calibration, const std::filesystem::path& directory);

}  // namespace shardlab::calibrate
