// The kinds of figure that can be fitted. Each belongs to a card, a link or a framework, never to a model or a suite.
#pragma once

#include <span>

#include "io/document.h"
#include "training/calibrate/measurement.h"

namespace shardlab::calibrate {

enum class Owner : std::uint8_t { card, link, framework };

/// A ratio and a rate move by factors, so one that starts at zero stays there. The others move by amounts.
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
  double neutral;      ///< what a file that does not state it means
  double prior_width;  ///< how far it may plausibly be from its start: an amount, or the logarithm of a factor

  [[nodiscard]] bool moves_by_factors() const { return unit == Unit::ratio || unit == Unit::bytes_per_s; }
  /// As a file states it, such as "18.3 GB/s".
  [[nodiscard]] std::string format(double value) const;
  [[nodiscard]] double parse(const Value& value) const;
};

std::span<const FigureKind> figure_kinds();

}  // namespace shardlab::calibrate
