// What was measured on real cards, whichever kind of file it came from.
#pragma once

#include <array>
#include <optional>
#include <variant>

#include "collectives/algorithms/rounds.h"
#include "hardware/kernel_cost.h"
#include "io/document.h"
#include "scenario/scenario.h"

namespace shardlab::calibrate {

/// Everything that holds a figure which can be fitted.
struct Machine {
  Cluster cluster;
  Framework framework;
};

inline constexpr std::array kMemoryMeasures{"resident", "peak_allocated", "peak_reserved", "device"};

struct TrainingRun {
  Scenario scenario;
  bool out_of_memory = false;
  std::array<std::optional<double>, kMemoryMeasures.size()> memory_bytes;
};

/// In the order that they are fitted, since a run's time depends on those of its GEMMs and collectives.
enum class MeasurementKind : std::uint8_t { gemm, collective, run };

struct Measurement {
  std::string id;
  std::string suite;
  std::string model;                         ///< cross-validation leaves out all runs of a model together
  std::string card_source;                   ///< a preset's name, or a file's absolute path
  std::string profile_source;                ///< likewise; empty unless it is a run
  std::vector<std::string> overridden_keys;  ///< keys of the profile that its scenario overrides
  Machine machine;
  std::variant<GemmWork, Collective, TrainingRun> work;  ///< in the order of MeasurementKind
  std::optional<double> seconds;
  bool ran_other_software = false;  ///< its shipped profile only stands in, so it is scored apart and fits nothing

  [[nodiscard]] bool is_fitted() const { return seconds && !ran_other_software; }
  [[nodiscard]] MeasurementKind kind() const { return static_cast<MeasurementKind>(work.index()); }
  [[nodiscard]] const TrainingRun* run() const { return std::get_if<TrainingRun>(&work); }
};

struct Measurements {
  std::vector<Measurement> rows;
  std::vector<std::string> notes;  ///< what was set aside, and why
};

struct InputOptions {
  Names overrides;            ///< "key=value". The counts of cards describe benchmarks, and the rest every row
  std::string collective;     ///< for benchmark output that does not name its own
  bool skip_refused = false;  ///< a row that cannot be estimated is set aside with a note, and is no error
};

/// Tells each file's kind from its content. Refuses what it cannot read in full.
Measurements read_measurements(const Names& paths, const InputOptions& options);

}  // namespace shardlab::calibrate
