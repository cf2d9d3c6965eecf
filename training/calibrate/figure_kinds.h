// The kinds of figure that can be fitted. Each belongs to a card, a link or a framework, never to a model or a suite.
#pragma once

#include <span>

#include "io/document.h"
#include "training/calibrate/measurement.h"

namespace shardlab::calibrate {

enum class Owner : std::uint8_t { card, link, framework };

/// Ratios and rates are fitted in log space, so one that starts at zero stays there. The others are fitted linearly.
enum class Unit : std::uint8_t { ratio, bytes_per_s, share, seconds };

struct FigureKind {
  const char* name;
  Owner owner;
  const char* key;             ///< in the card or profile file
  double* (*field)(Machine&);  ///< null where the machine has no such part
  std::vector<MeasurementKind> fitted_to;
  Unit unit;
  double lower;
  double upper;
  double neutral;      ///< the value when no file states it
  double prior_width;  ///< the prior's standard deviation, in log space where the figure is fitted there

  [[nodiscard]] bool moves_by_factors() const { return unit == Unit::ratio || unit == Unit::bytes_per_s; }
  /// As a file states it, such as "18.3 GB/s".
  [[nodiscard]] std::string format(double value) const;
  [[nodiscard]] double parse(const Value& value) const;
};

std::span<const FigureKind> figure_kinds();

}  // namespace shardlab::calibrate
