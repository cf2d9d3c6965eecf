#include <algorithm>
#include <compare>
#include <limits>

#include "core/errors.h"
#include "core/lists.h"
#include "core/shipped.h"
#include "io/document.h"
#include "scenario/files/usual_framework.h"
#include "training/api/describe.h"

namespace shardlab {
namespace {

/// Assumed: each step away from what was measured adds this share to the error.
constexpr double kWideningPerStep = 0.25;

struct RecordedError {
  LikelyError error;
  bool is_ascend = false;
};

RecordedError read_error(const Value& entry) {
  const auto count = [&](const char* key) {
    return static_cast<int>(entry.at(key).integer(0, std::numeric_limits<int>::max()));
  };
  const auto share = [&](const char* key) { return entry.at(key).number(0, std::numeric_limits<double>::max()); };
  const std::string& card = entry.at("card").text();
  return {{count("timed_runs"), share("step_mean"), share("step_nine_in_ten"), count("runs"), count("wrong_verdicts"),
           share("memory_mean"), entry.at("framework").text(), card},
          card.starts_with("ascend")};
}

/// One for each framework and card that has timed runs.
const std::vector<RecordedError>& recorded_errors() {
  static const std::vector<RecordedError> errors = [] {
    constexpr const char* kRecord = "accuracy.json";
    const auto record = std::ranges::find(shipped_files(), kRecord, &ShippedFile::path);
    ensure(record != shipped_files().end(), "configs/{} was not built in", kRecord);
    return mapped(parse_document(record->text, kRecord).at("likely_error").items(), read_error);
  }();
  return errors;
}

bool is_related(const Framework& own, const std::string& other) {
  return own.based_on == other ||
         (own.family != FrameworkFamily::none && own.family == shipped_framework(other).family);
}

/// The lower is the nearer.
struct Distance {
  int steps = 0;
  bool is_not_base = false;
  int fewer_runs = 0;
  const RecordedError* record = nullptr;

  auto operator<=>(const Distance&) const = default;
};

/// One step to a relative of the card or of the framework, and three to a stranger.
Distance distance_to(const RecordedError& record, const Scenario& scenario, bool is_related_framework) {
  constexpr int kToStranger = 3;
  const auto steps = [](bool is_same, bool is_relative) { return is_same ? 0 : (is_relative ? 1 : kToStranger); };
  const LikelyError& error = record.error;
  const Cluster& cluster = scenario.cluster;
  return {steps(scenario.framework.preset == error.framework, is_related_framework) +
              steps(cluster.card.name == error.card, cluster.ascend == record.is_ascend),
          error.framework != scenario.framework.based_on, -error.timed_runs, &record};
}

/// Telling a relative takes reading its profile, so only the records that could be the nearest are asked.
Distance nearest_record(const Scenario& scenario) {
  std::vector<Distance> least =
      mapped(recorded_errors(), [&](const RecordedError& each) { return distance_to(each, scenario, true); });
  std::ranges::sort(least);
  Distance nearest{.steps = std::numeric_limits<int>::max()};
  for (const Distance& each : least) {
    if (nearest < each) break;
    const bool related = is_related(scenario.framework, each.record->error.framework);
    nearest = std::min(nearest, distance_to(*each.record, scenario, related));
  }
  return nearest;
}

}  // namespace

LikelyError likely_error(const Scenario& scenario) {
  const Distance nearest = nearest_record(scenario);
  LikelyError error = nearest.record->error;
  error.widening = 1 + kWideningPerStep * nearest.steps;
  for (double* share : {&error.step_mean, &error.step_nine_in_ten, &error.memory_mean}) *share *= error.widening;
  return error;
}

}  // namespace shardlab
