#include "training/calibrate/least_squares.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <array>
#include <cmath>

#include "training/predict/workers.h"

namespace shardlab::calibrate {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kNoise = 0.03;      // the relative spread between repeats of a run
constexpr double kSmoothing = 0.01;  // the loss is quadratic in errors below this
// Finite-difference steps, in prior widths. The large one finds parameters that matter only past a threshold, such as a
// launch cost that the card's work still hides.
constexpr double kLargeStep = 1;
constexpr double kSmallStep = 0.1;
constexpr std::array kPlateauSteps = {2.0, 2.5, 3.0};
constexpr int kFewestToEscapePlateau = 8;  // with fewer runs, another parameter could explain the error
constexpr int kSelectionRounds = 3;
constexpr int kMostRounds = 10;
constexpr int kStepsPerRound = 5;
constexpr int kReweightings = 30;
constexpr double kSmallGain = 0.0005;

class Solver {
 public:
  Solver(const std::vector<Observation>& observations, const std::vector<Range>& ranges)
      : observations_(observations),
        ranges_(ranges),
        free_(ranges.size()),
        x_(ranges.size()),
        weights_(observations.size()),
        jacobian_(MatrixXd::Zero(observations.size(), ranges.size())) {
    for (std::size_t row = 0; row < observations.size(); ++row) weights_[row] = observations[row].weight;
    residuals_ = residuals_at(x_);
  }

  Solution run() {
    for (int parameter = 0; parameter < parameters(); ++parameter) escape_plateau(parameter);
    for (int round = 0; round < kMostRounds; ++round) {
      const bool selects = round < kSelectionRounds;
      measure_jacobian(selects);
      if (selects) select_parameters();
      const double start = cost(x_, residuals_);
      descend();
      if (round + 1 >= kSelectionRounds && cost(x_, residuals_) > start * (1 - kSmallGain)) break;
    }
    return {x_, free_};
  }

 private:
  [[nodiscard]] int parameters() const { return static_cast<int>(x_.size()); }

  [[nodiscard]] VectorXd residuals_at(const std::vector<double>& x) {
    VectorXd residuals(observations_.size());
    workers_.for_each(observations_.size(), [&](std::size_t row) { residuals[row] = observations_[row].residual(x); });
    return residuals;
  }

  [[nodiscard]] double cost(const std::vector<double>& x, const VectorXd& residuals) const {
    double total = 0;
    for (const double widths : x) total += widths * widths / 2;
    for (int row = 0; row < residuals.size(); ++row)
      total += weights_[row] * std::hypot(residuals[row], kSmoothing) / kNoise;
    return total;
  }

  /// A parameter with no effect near its start has no gradient, so larger values are tried.
  void escape_plateau(int parameter) {
    const auto touches = [&](const Observation& each) { return std::ranges::count(each.parameters, parameter) > 0; };
    if (std::ranges::count_if(observations_, touches) < kFewestToEscapePlateau) return;
    std::vector<double> x = x_;
    const auto residuals_with = [&](double widths) {
      x[parameter] = std::min(widths, ranges_[parameter].upper);
      VectorXd residuals = residuals_;
      workers_.for_each(observations_.size(), [&](std::size_t row) {
        if (touches(observations_[row])) residuals[row] = observations_[row].residual(x);
      });
      return residuals;
    };
    if ((residuals_with(kSmallStep) - residuals_).lpNorm<Eigen::Infinity>() > kSmoothing / 2) return;
    for (const double widths : kPlateauSteps) {
      const VectorXd residuals = residuals_with(widths);
      if (cost(x, residuals) >= cost(x_, residuals_)) continue;
      x_ = x;
      residuals_ = residuals;
      free_[parameter] = true;
    }
  }

  void measure_jacobian(bool of_all) {
    workers_.for_each(observations_.size(), [&](std::size_t row) {
      for (const int parameter : observations_[row].parameters) {
        if (!of_all && !free_[parameter]) continue;
        const double wanted_step = free_[parameter] ? kSmallStep : kLargeStep;
        const double above = ranges_[parameter].upper - x_[parameter];
        const double below = x_[parameter] - ranges_[parameter].lower;
        const double step =
            above >= std::min(wanted_step, below) ? std::min(wanted_step, above) : -std::min(wanted_step, below);
        std::vector<double> shifted = x_;
        shifted[parameter] += step;
        jacobian_(row, parameter) = (observations_[row].residual(shifted) - residuals_[row]) / step;
      }
    });
  }

  /// A pivoted Cholesky factorisation of the information matrix, which stops where the prior outweighs what is left.
  void select_parameters() {
    MatrixXd information = jacobian_.transpose() * weights_.asDiagonal() * jacobian_ / (kNoise * kNoise);
    const auto eliminate = [&](int parameter) {
      const VectorXd column = information.col(parameter);
      information -= column * column.transpose() / (column[parameter] + 1);
    };
    for (int parameter = 0; parameter < parameters(); ++parameter) {
      const bool has_room = x_[parameter] > ranges_[parameter].lower && x_[parameter] < ranges_[parameter].upper;
      if (free_[parameter] && has_room) eliminate(parameter);
    }
    while (true) {
      int best = -1;
      for (int parameter = 0; parameter < parameters(); ++parameter) {
        if (!free_[parameter] && information(parameter, parameter) > (best < 0 ? 1 : information(best, best)))
          best = parameter;
      }
      if (best < 0) return;
      free_[best] = true;
      eliminate(best);
    }
  }

  /// The minimum of the linearised cost. A parameter is fixed for a pass if its gradient pushes it against a bound.
  [[nodiscard]] std::vector<double> propose(double damping) const {
    const Eigen::Map<const VectorXd> start(x_.data(), parameters());
    VectorXd x = start;
    for (int pass = 0; pass < kReweightings; ++pass) {
      const VectorXd residuals = residuals_ + jacobian_ * (x - start);
      const VectorXd weights =
          weights_.array() / (residuals.array().square() + kSmoothing * kSmoothing).sqrt() / kNoise;
      MatrixXd hessian = jacobian_.transpose() * weights.asDiagonal() * jacobian_;
      VectorXd gradient = jacobian_.transpose() * weights.cwiseProduct(residuals) + x + damping * (x - start);
      for (int parameter = 0; parameter < parameters(); ++parameter) {
        const Range& range = ranges_[parameter];
        if (free_[parameter] && (gradient[parameter] > 0 ? x[parameter] > range.lower : x[parameter] < range.upper))
          continue;
        hessian.row(parameter).setZero();
        hessian.col(parameter).setZero();
        gradient[parameter] = 0;
      }
      hessian.diagonal().array() += 1 + damping;
      x -= hessian.llt().solve(gradient);
      for (int parameter = 0; parameter < parameters(); ++parameter) {
        x[parameter] = std::clamp(x[parameter], ranges_[parameter].lower, ranges_[parameter].upper);
      }
    }
    return {x.begin(), x.end()};
  }

  /// Broyden's update, row by row, so that a row's slopes stay zero for parameters that it does not depend on.
  void update_jacobian(const std::vector<double>& x, const VectorXd& residuals) {
    for (int row = 0; row < residuals.size(); ++row) {
      double mismatch = residuals[row] - residuals_[row];
      double length_squared = 0;
      for (const int parameter : observations_[row].parameters) {
        mismatch -= jacobian_(row, parameter) * (x[parameter] - x_[parameter]);
        length_squared += std::pow(x[parameter] - x_[parameter], 2);
      }
      if (length_squared < 1e-12) continue;
      for (const int parameter : observations_[row].parameters) {
        jacobian_(row, parameter) += mismatch * (x[parameter] - x_[parameter]) / length_squared;
      }
    }
  }

  /// Goes there if that lowers the cost, and returns the share by which it does.
  double try_step(const std::vector<double>& x) {
    const VectorXd residuals = residuals_at(x);
    const double gain = 1 - cost(x, residuals) / cost(x_, residuals_);
    update_jacobian(x, residuals);
    damping_ = gain > 0 ? damping_ / 2 : std::max(1.0, damping_ * 8);
    if (gain > 0) {
      x_ = x;
      residuals_ = residuals;
    }
    return gain;
  }

  void descend() {
    for (int step = 0; step < kStepsPerRound; ++step) {
      const double gain = try_step(propose(damping_));
      if (gain >= 0 && gain < kSmallGain) return;
    }
  }

  const std::vector<Observation>& observations_;
  const std::vector<Range>& ranges_;
  Workers workers_;
  std::vector<bool> free_;
  std::vector<double> x_;
  VectorXd weights_;
  MatrixXd jacobian_;
  VectorXd residuals_;
  double damping_ = 1;
};

}  // namespace

Solution solve(const std::vector<Observation>& observations, const std::vector<Range>& ranges) {
  if (observations.empty() || ranges.empty())
    return {std::vector(ranges.size(), 0.0), std::vector(ranges.size(), false)};
  return Solver(observations, ranges).run();
}

}  // namespace shardlab::calibrate
