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

constexpr double kNoise = 0.03;  // what repeating a run changes
constexpr double kKnee = 0.01;   // the loss is quadratic in errors below this
// A whole prior width shows an unknown that matters only once it has moved, such as a host that still keeps up.
constexpr double kWideProbe = 1;
constexpr double kNarrowProbe = 0.1;
constexpr std::array kFarProbes = {2.0, 2.5, 3.0};
constexpr int kFewestToLeavePlateau = 8;  // fewer runs could as well be explained by a figure that has a slope
constexpr int kRoundsThatChoose = 2;
constexpr int kMostRounds = 5;
constexpr int kStepsPerRound = 5;
constexpr int kReweightings = 30;
constexpr double kSmallGain = 0.003;

class Solver {
 public:
  Solver(const std::vector<Observation>& observations, const std::vector<Range>& ranges)
      : observations_(observations),
        ranges_(ranges),
        free_(ranges.size()),
        x_(ranges.size()),
        weights_(observations.size()),
        slopes_(MatrixXd::Zero(observations.size(), ranges.size())),
        residuals_(residuals_at(x_)) {
    for (std::size_t row = 0; row < observations.size(); ++row) weights_[row] = observations[row].weight;
  }

  Solution run() && {
    for (int unknown = 0; unknown < unknowns(); ++unknown) leave_plateau(unknown);
    for (int round = 0; round < kMostRounds; ++round) {
      const bool chooses = round < kRoundsThatChoose;
      measure_slopes(chooses);
      if (chooses) choose_unknowns();
      const double start = cost(x_, residuals_);
      descend();
      if (round + 1 >= kRoundsThatChoose && cost(x_, residuals_) > start * (1 - kSmallGain)) break;
    }
    return {x_, free_};
  }

 private:
  [[nodiscard]] int unknowns() const { return static_cast<int>(x_.size()); }

  [[nodiscard]] VectorXd residuals_at(const std::vector<double>& x) {
    VectorXd residuals(observations_.size());
    workers_.for_each(observations_.size(), [&](std::size_t row) { residuals[row] = observations_[row].residual(x); });
    return residuals;
  }

  [[nodiscard]] double cost(const std::vector<double>& x, const VectorXd& residuals) const {
    double total = 0;
    for (const double widths : x) total += widths * widths / 2;
    for (int row = 0; row < residuals.size(); ++row)
      total += weights_[row] * std::hypot(residuals[row], kKnee) / kNoise;
    return total;
  }

  /// An unknown that changes nothing nearby has no slope to follow, so it is tried further out.
  void leave_plateau(int unknown) {
    const auto touches = [&](const Observation& each) { return std::ranges::count(each.unknowns, unknown) > 0; };
    if (std::ranges::count_if(observations_, touches) < kFewestToLeavePlateau) return;
    std::vector<double> x = x_;
    const auto residuals_with = [&](double widths) {
      x[unknown] = std::min(widths, ranges_[unknown].upper);
      VectorXd residuals = residuals_;
      workers_.for_each(observations_.size(), [&](std::size_t row) {
        if (touches(observations_[row])) residuals[row] = observations_[row].residual(x);
      });
      return residuals;
    };
    if ((residuals_with(kNarrowProbe) - residuals_).lpNorm<Eigen::Infinity>() > kKnee / 2) return;
    for (const double widths : kFarProbes) {
      const VectorXd residuals = residuals_with(widths);
      if (cost(x, residuals) >= cost(x_, residuals_)) continue;
      x_ = x;
      residuals_ = residuals;
      free_[unknown] = true;
    }
  }

  void measure_slopes(bool of_all) {
    workers_.for_each(observations_.size(), [&](std::size_t row) {
      for (const int unknown : observations_[row].unknowns) {
        if (!of_all && !free_[unknown]) continue;
        const double probe = free_[unknown] ? kNarrowProbe : kWideProbe;
        const double above = ranges_[unknown].upper - x_[unknown];
        const double below = x_[unknown] - ranges_[unknown].lower;
        const double step = above >= std::min(probe, below) ? std::min(probe, above) : -std::min(probe, below);
        std::vector<double> moved = x_;
        moved[unknown] += step;
        slopes_(row, unknown) = (observations_[row].residual(moved) - residuals_[row]) / step;
      }
    });
  }

  /// A pivoted Cholesky factorisation of the information matrix, which stops where the prior outweighs what is left.
  void choose_unknowns() {
    MatrixXd information = slopes_.transpose() * weights_.asDiagonal() * slopes_ / (kNoise * kNoise);
    const auto explain_by = [&](int unknown) {
      const VectorXd column = information.col(unknown);
      information -= column * column.transpose() / (column[unknown] + 1);
    };
    for (int unknown = 0; unknown < unknowns(); ++unknown) {
      const bool has_room = x_[unknown] > ranges_[unknown].lower && x_[unknown] < ranges_[unknown].upper;
      if (free_[unknown] && has_room) explain_by(unknown);
    }
    while (true) {
      int best = -1;
      for (int unknown = 0; unknown < unknowns(); ++unknown) {
        if (!free_[unknown] && information(unknown, unknown) > (best < 0 ? 1 : information(best, best))) best = unknown;
      }
      if (best < 0) return;
      free_[best] = true;
      explain_by(best);
    }
  }

  /// The minimum of the linearised cost. An unknown sits out a pass if it is on a bound and pushed against it.
  [[nodiscard]] std::vector<double> propose(double damping) const {
    const Eigen::Map<const VectorXd> start(x_.data(), unknowns());
    VectorXd x = start;
    for (int pass = 0; pass < kReweightings; ++pass) {
      const VectorXd residuals = residuals_ + slopes_ * (x - start);
      const VectorXd weights = weights_.array() / (residuals.array().square() + kKnee * kKnee).sqrt() / kNoise;
      MatrixXd curvature = slopes_.transpose() * weights.asDiagonal() * slopes_;
      VectorXd gradient = slopes_.transpose() * weights.cwiseProduct(residuals) + x + damping * (x - start);
      for (int unknown = 0; unknown < unknowns(); ++unknown) {
        const Range& range = ranges_[unknown];
        if (free_[unknown] && (gradient[unknown] > 0 ? x[unknown] > range.lower : x[unknown] < range.upper)) continue;
        curvature.row(unknown).setZero();
        curvature.col(unknown).setZero();
        gradient[unknown] = 0;
      }
      curvature.diagonal().array() += 1 + damping;
      x -= curvature.llt().solve(gradient);
      for (int unknown = 0; unknown < unknowns(); ++unknown) {
        x[unknown] = std::clamp(x[unknown], ranges_[unknown].lower, ranges_[unknown].upper);
      }
    }
    return {x.begin(), x.end()};
  }

  /// Broyden's update, row by row, so that a row's slopes stay zero for unknowns that it does not depend on.
  void learn_slopes(const std::vector<double>& x, const VectorXd& residuals) {
    for (int row = 0; row < residuals.size(); ++row) {
      double surprise = residuals[row] - residuals_[row];
      double length_squared = 0;
      for (const int unknown : observations_[row].unknowns) {
        surprise -= slopes_(row, unknown) * (x[unknown] - x_[unknown]);
        length_squared += std::pow(x[unknown] - x_[unknown], 2);
      }
      if (length_squared < 1e-12) continue;
      for (const int unknown : observations_[row].unknowns) {
        slopes_(row, unknown) += surprise * (x[unknown] - x_[unknown]) / length_squared;
      }
    }
  }

  void descend() {
    for (int step = 0; step < kStepsPerRound; ++step) {
      const std::vector<double> x = propose(damping_);
      const VectorXd residuals = residuals_at(x);
      const double gain = 1 - cost(x, residuals) / cost(x_, residuals_);
      learn_slopes(x, residuals);
      damping_ = gain > 0 ? damping_ / 2 : std::max(1.0, damping_ * 8);
      if (gain > 0) {
        x_ = x;
        residuals_ = residuals;
      }
      if (gain >= 0 && gain < kSmallGain) return;
    }
  }

  const std::vector<Observation>& observations_;
  const std::vector<Range>& ranges_;
  Workers workers_;  ///< before `residuals_`, which it works out
  std::vector<bool> free_;
  std::vector<double> x_;
  VectorXd weights_;
  MatrixXd slopes_;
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
