#include <algorithm>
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

/// One step to a relative of the card or of the framework, and three to a stranger.
int steps_between(const Scenario& scenario, const RecordedError& recorded) {
  constexpr int kToStranger = 3;
  const Framework& own = scenario.framework;
  const LikelyError& error = recorded.error;
  const bool is_related = own.based_on == error.framework || (own.family != FrameworkFamily::none &&
                                                              own.family == shipped_framework(error.framework).family);
  const int to_framework = own.preset == error.framework ? 0 : (is_related ? 1 : kToStranger);
  if (scenario.cluster.card.name == error.card) return to_framework;
  return to_framework + (scenario.cluster.ascend == recorded.is_ascend ? 1 : kToStranger);
}

}  // namespace

LikelyError likely_error(const Scenario& scenario) {
  const RecordedError nearest = std::ranges::min(recorded_errors(), {}, [&](const RecordedError& each) {
    return std::tuple(steps_between(scenario, each), each.error.framework != scenario.framework.based_on,
                      -each.error.timed_runs);
  });
  LikelyError error = nearest.error;
  error.widening = 1 + kWideningPerStep * steps_between(scenario, nearest);
  for (double* share : {&error.step_mean, &error.step_nine_in_ten, &error.memory_mean}) *share *= error.widening;
  return error;
}

}  // namespace shardlab
