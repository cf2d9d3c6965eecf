#include <algorithm>
#include <limits>

#include "core/errors.h"
#include "core/shipped.h"
#include "io/document.h"
#include "training/api/describe.h"

namespace shardlab {
namespace {

constexpr const char* kRecord = "accuracy.json";

/// One for each framework and card that has measured runs.
std::vector<Value> recorded_errors() {
  const auto record = std::ranges::find(shipped_files(), kRecord, &ShippedFile::path);
  ensure(record != shipped_files().end(), "configs/{} was not built in", kRecord);
  return parse_document(record->text, kRecord).at("likely_error").items();
}

}  // namespace

std::optional<LikelyError> likely_error(const Scenario& scenario) {
  // No measured run has frozen weights, a vision tower or ragged batches.
  if (scenario.train.freezes_weights() || scenario.model.vision || scenario.train.is_ragged()) return std::nullopt;
  for (const Value& entry : recorded_errors()) {
    if (entry.at("card").text() != scenario.cluster.card.name ||
        entry.at("framework").text() != scenario.framework.preset)
      continue;
    const auto count = [&](const char* key) {
      return static_cast<int>(entry.at(key).integer(0, std::numeric_limits<int>::max()));
    };
    const auto error = [&](const char* key) { return entry.at(key).number(0, std::numeric_limits<double>::max()); };
    return LikelyError{count("timed_runs"), error("step_mean"), error("step_nine_in_ten"), count("runs"),
                       count("wrong_verdicts")};
  }
  return std::nullopt;
}

bool has_measured_runs(const std::string& framework) {
  return std::ranges::any_of(recorded_errors(),
                             [&](const Value& entry) { return entry.at("framework").text() == framework; });
}

}  // namespace shardlab
