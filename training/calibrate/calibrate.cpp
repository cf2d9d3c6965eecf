#include "training/calibrate/calibrate.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "core/errors.h"
#include "core/lists.h"
#include "training/calibrate/least_squares.h"
#include "training/calibrate/predictor.h"
#include "training/predict/workers.h"

namespace shardlab::calibrate {
namespace {

// The runs of a suite have correlated errors, so a suite's weight is capped at this many rows.
constexpr double kMostRowsPerSuite = 20;

using Values = std::vector<double>;

double shifted(const Figure& figure, double widths) {
  const double distance = widths * figure.kind->prior_width;
  return figure.kind->moves_by_factors() ? figure.start * std::exp(distance) : std::max(figure.start + distance, 0.0);
}

Range range_of(const Figure& figure) {
  const FigureKind& kind = *figure.kind;
  const auto widths_to = [&](double value) {
    return (kind.moves_by_factors() ? std::log(value / figure.start) : value - figure.start) / kind.prior_width;
  };
  return {std::min(widths_to(kind.lower), 0.0), std::max(widths_to(kind.upper), 0.0)};
}

/// Each model's fold. Folds are assigned round-robin, suite by suite, to spread each suite over them.
std::map<std::string, int> assign_folds(const std::vector<Measurement>& rows, int folds) {
  std::set<std::pair<std::string, std::string>> timed;
  for (const Measurement& row : rows) {
    if (row.run() != nullptr && row.is_fitted()) timed.emplace(row.suite, row.model);
  }
  std::map<std::string, int> fold_of;
  for (const auto& [suite, model] : timed) fold_of.emplace(model, static_cast<int>(fold_of.size()) % folds);
  if (fold_of.size() < 2)
    refuse("--cross-validate leaves whole models out, so it needs step times of two or more models");
  return fold_of;
}

Names fitted_suites(const std::vector<Measurement>& rows) {
  std::set<std::string> suites;
  for (const Measurement& row : rows) {
    if (row.run() != nullptr && row.is_fitted()) suites.insert(row.suite);
  }
  if (suites.size() < 2) refuse("--leave-suites-out needs step times of two or more suites");
  return {suites.begin(), suites.end()};
}

struct Fit {
  std::vector<Figure> figures;
  std::map<std::string, Values> without_suite;
};

class Fitter {
 public:
  Fitter(const std::vector<Measurement>& rows, const std::vector<Figure>& figures)
      : rows_(rows), predictors_(rows.size()) {
    workers_.for_each(rows.size(), [&](std::size_t row) {
      predictors_[row] = std::make_unique<Predictor>(rows[row], static_cast<int>(row), figures);
    });
  }

  /// A figure that one kind of measurement has determined is held fixed for the later kinds.
  Fit fit(std::vector<Figure> figures, const std::set<std::string>& models_left_out, const Names& suites_in_turn = {}) {
    Fit result{std::move(figures)};
    for (const MeasurementKind row_kind : {MeasurementKind::gemm, MeasurementKind::collective, MeasurementKind::run}) {
      std::vector<int> rows;
      for (int row = 0; row < std::ssize(rows_); ++row) {
        if (rows_[row].kind() != row_kind || !rows_[row].is_fitted()) continue;
        if (!models_left_out.contains(rows_[row].model)) rows.push_back(row);
      }
      fit_to(rows, row_kind, row_kind == MeasurementKind::run ? suites_in_turn : Names(), result);
    }
    return result;
  }

  Evaluation predict(const std::function<const Values&(const Measurement&)>& values_for) {
    std::vector<Prediction> predictions(rows_.size());
    workers_.for_each(rows_.size(),
                      [&](std::size_t row) { predictions[row] = predictors_[row]->predict(values_for(rows_[row])); });
    return {predictions, score(rows_, predictions)};
  }

  Evaluation predict(const Values& values) {
    return predict([&](const Measurement&) -> const Values& { return values; });
  }

 private:
  void fit_to(const std::vector<int>& rows, MeasurementKind row_kind, const Names& suites_in_turn, Fit& result) {
    std::vector<Figure>& figures = result.figures;
    std::vector<int> open;
    std::vector<Range> ranges;
    for (int index = 0; index < std::ssize(figures); ++index) {
      const Figure& figure = figures[index];
      if (figure.held || figure.determined || std::ranges::count(figure.kind->fitted_to, row_kind) == 0) continue;
      open.push_back(index);
      ranges.push_back(range_of(figure));
    }
    const auto values_at = [&](const Values& x) {
      Values values = mapped(figures, &Figure::after);
      for (std::size_t i = 0; i < open.size(); ++i) values[open[i]] = shifted(figures[open[i]], x[i]);
      return values;
    };
    std::map<std::string, double> suite_rows;
    for (const int row : rows) ++suite_rows[rows_[row].suite];
    const double mean_rows = static_cast<double>(rows.size()) / static_cast<double>(suite_rows.size());
    std::vector<Observation> observations;
    for (const int row : rows) {
      Observation observation{std::min(mean_rows, kMostRowsPerSuite) / suite_rows[rows_[row].suite]};
      for (int parameter = 0; parameter < std::ssize(open); ++parameter) {
        if (std::ranges::count(figures[open[parameter]].rows, row) > 0) observation.parameters.push_back(parameter);
      }
      observation.residual = [&, row](const Values& x) {
        return std::log(predictors_[row]->predict(values_at(x)).seconds / *rows_[row].seconds);
      };
      observation.group =
          static_cast<int>(std::ranges::find(suites_in_turn, rows_[row].suite) - suites_in_turn.begin());
      observations.push_back(std::move(observation));
    }
    const std::vector<Solution> solutions =
        solve_leaving_out(observations, ranges, static_cast<int>(suites_in_turn.size()));
    for (std::size_t i = 0; i < suites_in_turn.size(); ++i)
      result.without_suite[suites_in_turn[i]] = values_at(solutions[i + 1].x);
    const Solution& solution = solutions.front();
    for (std::size_t parameter = 0; parameter < open.size(); ++parameter) {
      Figure& figure = figures[open[parameter]];
      figure.determined = solution.determined[parameter];
      // Rounded as a file will state it, so that the errors printed are those of the files written.
      const std::string stated = figure.kind->format(shifted(figure, solution.x[parameter]));
      if (figure.determined) figure.after = figure.kind->parse({.kind = Value::Kind::scalar, .scalar = stated});
    }
  }

  const std::vector<Measurement>& rows_;
  std::vector<std::unique_ptr<Predictor>> predictors_;
  Workers workers_;
};

}  // namespace

Calibration calibrate(Measurements measurements, const Options& options) {
  Calibration result{std::move(measurements)};
  const std::vector<Measurement>& rows = result.measurements.rows;
  const std::map<std::string, int> fold_of =
      options.folds > 0 ? assign_folds(rows, options.folds) : std::map<std::string, int>();
  const Names suites = options.leaves_suites_out ? fitted_suites(rows) : Names();
  const std::vector<Figure> figures = options.score_only ? std::vector<Figure>() : find_figures(rows, options.choice);
  Fitter fitter(rows, figures);
  result.before = fitter.predict(mapped(figures, &Figure::before));
  if (options.score_only) return result;

  const Fit whole = fitter.fit(figures, {}, suites);
  result.figures = whole.figures;
  const Values fitted = mapped(result.figures, &Figure::after);
  result.after = fitter.predict(fitted);
  if (!suites.empty()) {
    result.suite_left_out = fitter.predict([&](const Measurement& row) -> const Values& {
      return whole.without_suite.contains(row.suite) ? whole.without_suite.at(row.suite) : fitted;
    });
  }
  if (fold_of.empty()) return result;

  std::map<int, std::set<std::string>> folds;
  for (const auto& [model, fold] : fold_of) folds[fold].insert(model);
  std::map<int, Values> fitted_without;
  for (const auto& [fold, models] : folds)
    fitted_without[fold] = mapped(fitter.fit(figures, models).figures, &Figure::after);
  result.held_out = fitter.predict([&](const Measurement& row) -> const Values& {
    return fold_of.contains(row.model) ? fitted_without.at(fold_of.at(row.model)) : fitted;
  });
  return result;
}

}  // namespace shardlab::calibrate
