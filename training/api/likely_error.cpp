#include "training/api/likely_error.h"

#include <algorithm>
#include <limits>

#include "core/errors.h"
#include "core/shipped.h"
#include "io/document.h"

namespace shardlab {
namespace {

constexpr const char* kRecord = "accuracy.json";

std::string_view shipped_record() {
  const auto record = std::ranges::find(shipped_files(), kRecord, &ShippedFile::path);
  ensure(record != shipped_files().end(), "configs/{} was not built in", kRecord);
  return record->text;
}

}  // namespace

std::optional<LikelyError> likely_error(std::string_view record, const std::string& card,
                                        const std::string& framework) {
  const Value document = parse_document(record, kRecord);
  for (const Value& entry : document.at("likely_error").items()) {
    if (entry.at("card").text() != card || entry.at("framework").text() != framework) continue;
    const auto count = [&](const char* key) {
      return static_cast<int>(entry.at(key).integer(0, std::numeric_limits<int>::max()));
    };
    const auto error = [&](const char* key) { return entry.at(key).number(0, std::numeric_limits<double>::max()); };
    return LikelyError{count("timed_runs"), error("step_mean"), error("step_nine_in_ten"), count("runs"),
                       count("wrong_verdicts")};
  }
  return std::nullopt;
}

std::optional<LikelyError> likely_error(const Scenario& scenario) {
  if (scenario.train.freezes_weights() || scenario.model.vision || scenario.train.is_ragged()) return std::nullopt;
  return likely_error(shipped_record(), scenario.cluster.card.name, scenario.framework.name);
}

bool has_measured_runs(const std::string& framework) {
  const Value document = parse_document(shipped_record(), kRecord);
  return std::ranges::any_of(document.at("likely_error").items(),
                             [&](const Value& entry) { return entry.at("framework").text() == framework; });
}

}  // namespace shardlab
