// The figures that the measurements depend on, each traced to the file that owns it.
#pragma once

#include <span>

#include "training/calibrate/config_file.h"
#include "training/calibrate/measurement.h"

namespace shardlab::calibrate {

enum class Owner : std::uint8_t { card, link, framework };

/// Ratios, rates and durations are fitted in log space, so one that starts at zero stays there. The others are fitted
/// linearly.
enum class Unit : std::uint8_t { ratio, bytes_per_s, duration, share, seconds };

/// What can be fitted. Each kind belongs to a card, a link or a framework, never to a model or a suite.
struct FigureKind {
  const char* name;
  Owner owner;
  const char* key;             ///< in the card or profile file
  double* (*field)(Machine&);  ///< null where the machine has no such part
  std::vector<MeasurementKind> fitted_to;
  Unit unit;
  double lower;  ///< of what is physically possible
  double upper;
  double neutral;      ///< the value when no file states it
  double prior_width;  ///< the prior's standard deviation, in log space where the figure is fitted there
  const char* range_source;

  [[nodiscard]] bool moves_by_factors() const { return unit != Unit::share && unit != Unit::seconds; }
  /// As a file states it, such as "18.3 GB/s".
  [[nodiscard]] std::string format(double value) const;
  [[nodiscard]] double parse(const Value& value) const;
};

std::span<const FigureKind> figure_kinds();

struct Figure {
  const FigureKind* kind = nullptr;
  /// A figure belongs to the file that states it, so the cards and presets that inherit it share it, and to the year or
  /// the card that it is stated for there. A user's profile has its own of every other.
  std::string source;
  std::string key;
  std::string owner;      ///< "a100-80g", "a100-80g@2023", "megatron" or "megatron@b200"
  Names heirs;            ///< the profiles that share it
  std::vector<int> rows;  ///< the measurements that depend on it
  double before = 0;
  double start = 0;  ///< where the fit starts, and what the prior pulls it to
  double after = 0;
  bool held = false;
  bool determined = false;

  /// One that ends where it has no effect, such as a cost of zero, only shows that its cause is absent.
  [[nodiscard]] bool is_at_bound() const {
    return determined && after != start && after != kind->neutral && (after <= kind->lower || after >= kind->upper);
  }
  [[nodiscard]] std::string folder() const { return kind->owner == Owner::framework ? "frameworks" : "cards"; }
};

struct FigureSelection {
  Names fit;                  ///< each a figure's name, an owner, or "owner:name". Empty for all
  Names hold;                 ///< likewise
  bool from_neutral = false;  ///< start from what the files said before any fit
};

/// Ordered by owner. Refuses a word of `choice` that names none of them.
std::vector<Figure> find_figures(const std::vector<Measurement>& rows, const FigureSelection& choice);

}  // namespace shardlab::calibrate
