#include "training/execute/executor.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace shardlab {
namespace {

struct CardReport {
  int card = 0;
  StepReport step;
  PerLinkClass<int64_t> sent_bytes{};
  ControlState control;
  LossSum loss;
};

/// A value that a card received was made on another card first, so collectives and messages rank last.
bool comes_first(const NonFinite& a, const NonFinite& b) {
  const auto order = [](const NonFinite& each) {
    return std::tuple(involves_other_cards(each.op), each.micro_batch, each.phase != Phase::forward);
  };
  return order(a) < order(b);
}

std::string name_of_unit(const Program& program, const GradientSums& sums) {
  if (is_per_layer(sums.role)) return program.name_of_layer(sums.layer);
  if (sums.role == UnitRole::vision_stem) return "vision stem";
  return sums.role == UnitRole::head ? "head" : "embedding";
}

}  // namespace

Executor::Executor(const Workload& workload, Processes& processes, MemoryTracker::Limit limit, OpHooks hooks)
    : workload_(workload),
      processes_(processes),
      hooks_(std::move(hooks)),
      fabric_(processes, workload.program.mesh.cards()) {
  for (const int card : fabric_.local_cards()) {
    cards_.try_emplace(card, workload, card, fabric_.transport(), limit, hooks_);
  }
}

StepReport Executor::run_step(const StepRequest& request) {
  for (auto& [index, card] : cards_) card.begin(request);
  const bool finished = fabric_.run([&](int card) { return cards_.at(card).resume(); });

  std::vector<CardReport> reports;
  for (auto& [index, card] : cards_) {
    const StepControl& control = card.control();
    reports.push_back({index,
                       {control.verdict(),
                        control.outcome(),
                        control.record(),
                        card.memory(),
                        {},
                        card.routing().tally,
                        card.failed_allocation(),
                        !finished,
                        card.watch().first_non_finite(),
                        card.first_saturation()},
                       card.take_sent_bytes(),
                       control.state(),
                       control.own_loss()});
  }
  reports = share(processes_, reports);
  std::ranges::sort(reports, {}, &CardReport::card);

  StepReport all = reports.front().step;
  all.routing = {};
  all.least_norm = all.most_norm = all.record.grad_norm;
  const Mesh& mesh = workload_.program.mesh;
  std::vector<LossSum> sums(mesh.size(Axis::data));
  for (const CardReport& report : reports) {
    all.routing.experts += report.step.routing.experts;
    all.routing.cards += report.step.routing.cards;
    all.routing.routings += report.step.routing.routings;
    all.memory = fuller(all.memory, report.step.memory);
    keep_most(all.sent, report.sent_bytes);
    all.least_norm = std::min(all.least_norm, report.step.record.grad_norm);
    all.most_norm = std::max(all.most_norm, report.step.record.grad_norm);
    LossSum& sum = sums[mesh.coordinate(Axis::data, report.card)];
    sum = {sum.loss + report.loss.loss, sum.tokens + report.loss.tokens};
    if (!all.first_saturation) all.first_saturation = report.step.first_saturation;
    if (!all.failed_allocation) all.failed_allocation = report.step.failed_allocation;
    const std::optional<NonFinite>& found = report.step.first_non_finite;
    if (found && (!all.first_non_finite || comes_first(*found, *all.first_non_finite))) all.first_non_finite = found;
  }
  replica_losses_.clear();
  for (const LossSum& sum : sums) replica_losses_.push_back(sum.loss / static_cast<double>(sum.tokens));
  control_ = reports.front().control;
  if (workload_.program.local_experts > 0) all.record.expert_imbalance = gather_expert_loads();
  return all;
}

std::optional<double> Executor::gather_expert_loads() {
  struct Choices {
    int layer;
    int expert;
    int64_t count;
  };
  const auto of_card = [](const Card& card) {
    std::vector<Choices> all;
    for (const auto& [layer, counts] : card.routing().choices) {
      for (int expert = 0; expert < std::ssize(counts); ++expert) all.push_back({layer, expert, counts[expert]});
    }
    return all;
  };
  std::map<int, std::vector<double>> by_layer;
  for (const auto& [layer, expert, count] : gather(of_card)) {
    by_layer.try_emplace(layer, workload_.scenario.model.experts).first->second[expert] += static_cast<double>(count);
  }
  expert_loads_.clear();
  double busiest = 0;
  for (auto& [layer, loads] : by_layer) {
    const double mean = std::accumulate(loads.begin(), loads.end(), 0.0) / static_cast<double>(loads.size());
    for (double& load : loads) load /= mean;
    busiest += std::ranges::max(loads);
    expert_loads_.push_back({layer, std::move(loads)});
  }
  return by_layer.empty() ? std::nullopt : std::optional(busiest / static_cast<double>(by_layer.size()));
}

std::vector<Stall> Executor::stalls() {
  return gather([](const Card& card) { return std::vector{card.stall()}; });
}

bool Executor::saturated_going_forward() {
  const auto is_forward = [](const std::optional<ResultSite>& first) {
    return first && first->phase == Phase::forward;
  };
  return std::ranges::any_of(gather([](const Card& card) { return std::vector{card.first_saturation()}; }), is_forward);
}

InspectionTotals Executor::inspection() {
  InspectionTotals all;
  for (const auto& part : gather([](const Card& card) { return std::vector{card.inspection().totals()}; }))
    all.add(part);
  return all;
}

std::vector<GradientStats> Executor::gradient_stats() {
  std::map<std::pair<UnitRole, int>, GradientSums> by_unit;
  for (const GradientSums& part : gather([](const Card& card) { return card.watch().gradient_sums(); })) {
    GradientSums& sums = by_unit[{part.role, part.layer}];
    sums = {part.role,
            part.layer,
            sums.squares + part.squares,
            std::max(sums.largest, part.largest),
            sums.underflowed + part.underflowed,
            sums.elements + part.elements};
  }
  std::vector<GradientStats> stats;
  stats.reserve(by_unit.size());
  for (const auto& [unit, sums] : by_unit) {
    stats.push_back({name_of_unit(workload_.program, sums), std::sqrt(sums.squares), sums.largest,
                     static_cast<double>(sums.underflowed) / static_cast<double>(sums.elements)});
  }
  return stats;
}

}  // namespace shardlab
