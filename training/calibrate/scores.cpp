#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "training/calibrate/calibrate.h"

namespace shardlab::calibrate {
namespace {

constexpr std::size_t kFewestPlansInSweep = 4;

using Samples = std::map<std::string, std::vector<double>>;

Errors means_of(const Samples& samples) {
  Errors means;
  for (const auto& [measure, values] : samples) {
    means[measure] = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  }
  return means;
}

/// How much slower the plan that we would pick ran than the best. Picking one that ran out of memory, or none, scores
/// 1.
std::optional<double> regret(const std::vector<std::size_t>& sweep, const std::vector<Measurement>& rows,
                             const std::vector<Prediction>& predictions) {
  std::vector<double> measured_s;
  std::optional<std::size_t> pick;
  for (const std::size_t row : sweep) {
    if (rows[row].seconds) measured_s.push_back(*rows[row].seconds);
    if (predictions[row].fits && (!pick || predictions[row].seconds < predictions[*pick].seconds)) pick = row;
  }
  if (measured_s.size() < kFewestPlansInSweep) return std::nullopt;
  if (!pick || !rows[*pick].seconds) return 1;
  return std::min(*rows[*pick].seconds / std::ranges::min(measured_s) - 1, 1.0);
}

}  // namespace

Scores score(const std::vector<Measurement>& rows, const std::vector<Prediction>& predictions) {
  std::map<std::string, Samples> by_suite;
  std::set<std::string> stand_ins;
  std::map<std::tuple<std::string, std::string, int, int64_t, int64_t>, std::vector<std::size_t>> sweeps;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Measurement& row = rows[index];
    const Prediction& predicted = predictions[index];
    const TrainingRun* run = row.run();
    Samples& samples = by_suite[row.suite];
    if (row.seconds)
      samples[run != nullptr ? "step" : "time"].push_back(std::abs(predicted.seconds / *row.seconds - 1));
    if (run == nullptr) continue;
    if (row.ran_other_software) stand_ins.insert(row.suite);
    samples["verdict"].push_back(predicted.fits == run->out_of_memory ? 1 : 0);
    for (std::size_t kind = 0; kind < kMemoryMeasures.size(); ++kind) {
      if (!run->memory_bytes[kind]) continue;
      samples[kMemoryMeasures[kind]].push_back(std::abs(predicted.memory_bytes[kind] / *run->memory_bytes[kind] - 1));
    }
    const Train& train = run->scenario.train;
    sweeps[{row.suite, row.model, row.machine.cluster.cards, train.seq, train.global_batch}].push_back(index);
  }
  for (const auto& [job, sweep] : sweeps) {
    if (const auto lost = regret(sweep, rows, predictions)) by_suite[std::get<0>(job)]["regret"].push_back(*lost);
  }
  Scores scores;
  Samples of_suites;
  for (const auto& [suite, samples] : by_suite) {
    scores.suites[suite] = means_of(samples);
    const bool counts = !stand_ins.contains(suite) || stand_ins.size() == by_suite.size();
    if (!counts) continue;
    for (const auto& [measure, error] : scores.suites[suite]) of_suites[measure].push_back(error);
  }
  scores.mean_of_suites = means_of(of_suites);
  return scores;
}

}  // namespace shardlab::calibrate
