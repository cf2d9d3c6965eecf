#include "training/calibrate/predictor.h"

#include <algorithm>
#include <numeric>

#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/settled_reserve.h"

namespace shardlab::calibrate {

Predictor::Predictor(const Measurement& measurement, int row, const std::vector<Figure>& figures)
    : measurement_(measurement) {
  for (int index = 0; index < std::ssize(figures); ++index) {
    if (std::ranges::count(figures[index].rows, row) > 0) figures_.emplace_back(index, figures[index].kind);
  }
  const TrainingRun* run = measurement.run();
  if (run == nullptr) return;
  program_ = compile(run->scenario);
  const Links links(program_, run->scenario.cluster);
  Estimate estimate = estimate_program(run->scenario, program_, links);
  if (estimate.fits) settle_reserve(run->scenario, program_, links, estimate.memory);
  const MemoryBytes& bytes = estimate.memory;
  memory_ = {.fits = estimate.fits,
             .memory_bytes = {static_cast<double>(bytes.resident), static_cast<double>(bytes.peak_allocated),
                              static_cast<double>(bytes.peak_reserved), static_cast<double>(bytes.device)}};
}

Prediction Predictor::predict(const std::vector<double>& values) {
  Machine machine = measurement_.machine;
  std::vector<double> own;
  own.reserve(figures_.size());
  for (const auto& [index, kind] : figures_) own.push_back(*kind->field(machine) = values[index]);
  constexpr std::size_t kMostRemembered = 512;  // or it would grow with every fit that leaves a suite out
  if (cache_.size() >= kMostRemembered) cache_.clear();
  const StepTime& time = cache_.contains(own) ? cache_[own] : cache_[own] = time_on(machine);
  return {time.step_s, time.parts, memory_.fits, memory_.memory_bytes};
}

StepTime Predictor::time_on(const Machine& machine) {
  const Cluster& cluster = machine.cluster;
  if (const auto* gemm = std::get_if<GemmWork>(&measurement_.work)) {
    // A benchmark is too short for the clock to throttle.
    CardSpec card = cluster.card;
    card.compute.sustained_clock = 1;
    return {kernel_seconds(card, *gemm)};
  }
  if (const auto* collective = std::get_if<Collective>(&measurement_.work)) {
    const Topology topology(cluster);
    std::vector<int> cards(cluster.cards);
    std::iota(cards.begin(), cards.end(), 0);
    return {Communicator(topology, {cards}).cost(*collective).seconds};
  }
  program_.framework = machine.framework.time;
  return time_step(program_, Links(program_, cluster));
}

}  // namespace shardlab::calibrate
