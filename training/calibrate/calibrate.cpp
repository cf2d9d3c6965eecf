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

using RowFilter = std::function<bool(const Measurement&)>;

class Fitter {
 public:
  Fitter(const std::vector<Measurement>& rows, const std::vector<Figure>& figures)
      : rows_(rows), predictors_(rows.size()) {
    workers_.for_each(rows.size(), [&](std::size_t row) {
      predictors_[row] = std::make_unique<Predictor>(rows[row], static_cast<int>(row), figures);
    });
  }

  /// A figure that one kind of measurement has determined is held fixed for the later kinds.
  std::vector<Figure> fit(std::vector<Figure> figures, const RowFilter& is_left_out) {
    for (const MeasurementKind row_kind : {MeasurementKind::gemm, MeasurementKind::collective, MeasurementKind::run}) {
      std::vector<int> rows;
      for (int row = 0; row < std::ssize(rows_); ++row) {
        if (rows_[row].kind() == row_kind && rows_[row].is_fitted() && !is_left_out(rows_[row])) rows.push_back(row);
      }
      fit_to(rows, row_kind, figures);
    }
    return figures;
  }

  /// Predicts each run from a fit without its group. Every fit starts afresh, or it would remember those runs.
  Evaluation predict_left_out(const std::vector<Figure>& figures, const Values& fitted,
                              const std::function<std::optional<std::string>(const Measurement&)>& group_of) {
    std::map<std::optional<std::string>, Values> fitted_without = {{std::nullopt, fitted}};
    for (const Measurement& row : rows_) {
      const std::optional<std::string> group = group_of(row);
      if (fitted_without.contains(group)) continue;
      const auto is_in_group = [&](const Measurement& other) { return group_of(other) == group; };
      fitted_without[group] = mapped(fit(figures, is_in_group), &Figure::after);
    }
    return predict([&](const Measurement& row) -> const Values& { return fitted_without.at(group_of(row)); });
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
  void fit_to(const std::vector<int>& rows, MeasurementKind row_kind, std::vector<Figure>& figures) {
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
      observations.push_back(std::move(observation));
    }
    const Solution solution = solve(observations, ranges);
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

  result.figures = fitter.fit(figures, [](const Measurement&) { return false; });
  const Values fitted = mapped(result.figures, &Figure::after);
  result.after = fitter.predict(fitted);
  if (!suites.empty()) {
    result.suite_left_out = fitter.predict_left_out(figures, fitted, [&](const Measurement& row) {
      const bool is_fitted_suite = row.run() != nullptr && std::ranges::count(suites, row.suite) > 0;
      return is_fitted_suite ? std::optional(row.suite) : std::nullopt;
    });
  }
  if (!fold_of.empty()) {
    result.held_out = fitter.predict_left_out(figures, fitted, [&](const Measurement& row) {
      return fold_of.contains(row.model) ? std::optional(std::to_string(fold_of.at(row.model))) : std::nullopt;
    });
  }
  return result;
}

}  // namespace shardlab::calibrate
