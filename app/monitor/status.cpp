#include "app/monitor/monitor.h"
#include "app/report/json/json_parts.h"
#include "core/lists.h"

namespace shardlab::monitor {
namespace {

constexpr int kCardsListed = 64;
constexpr std::ptrdiff_t kRecentEvents = 20;

Json json_of(const CardSpec& spec, const CardReading& card) {
  const auto clock_hz = [&](double share) {
    return spec.compute.clock_hz > 0 ? Json(spec.compute.clock_hz * share) : Json();
  };
  return {{"card", card.card},
          {"stage", card.stage},
          {"health", std::array{"OK", "Warning", "Alarm", "Critical"}.at(static_cast<std::size_t>(card.health))},
          {"finding", or_null(card.finding)},
          {"usage",
           {{"ai_core", card.core_share},
            {"cube", card.matrix_share},
            {"vector", card.vector_share},
            {"hbm_bandwidth", card.hbm_bandwidth_share}}},
          {"clock_hz", {{"nominal", clock_hz(1)}, {"current", clock_hz(card.clock_share)}}},
          {"hbm_bytes",
           {{"capacity", spec.usable_hbm_bytes},
            {"used", card.between_steps.reserved_bytes + outside_bytes(spec, card)},
            {"outside", outside_bytes(spec, card)},
            {"reserved", card.between_steps.reserved_bytes},
            {"allocated", card.between_steps.allocated_bytes},
            {"peak_allocated", card.memory.peak_allocated}}}};
}

}  // namespace

int64_t outside_bytes(const CardSpec& spec, const CardReading& card) {
  return spec.usable_hbm_bytes - card.memory.budget;
}

std::vector<CardReading> listed_cards(const ClusterReading& cards) {
  std::set<int> numbers;
  for (int card = 0; card < std::min(kCardsListed, cards.job->scenario.cluster.cards); ++card) numbers.insert(card);
  for (const CardReading& stage : cards.stages) numbers.insert(stage.card);
  for (const auto& [card, reading] : cards.outliers) numbers.insert(card);
  return mapped(numbers, [&](int card) { return cards.of(card); });
}

std::string status_json(const RunState& state, std::optional<int> card) {
  const Scenario& scenario = state.cards.job->scenario;
  const Cluster& cluster = scenario.cluster;
  const RunResult& run = state.so_far;
  Json json = {
      {"model", scenario.model.name},
      {"card", cluster.card.name},
      {"card_count", cluster.cards},
      {"step", state.step()},
      {"steps", scenario.train.steps},
      {"clock_s", state.clock_s},
      {"miniature", or_null(run.miniature)},
      {"last_step", run.steps.empty() ? Json() : Json(run.steps.back())},
      {"events", std::vector(run.events.end() - std::min(kRecentEvents, std::ssize(run.events)), run.events.end())}};
  for (const CardReading& reading : card ? std::vector{state.cards.of(*card)} : listed_cards(state.cards))
    json["cards"].push_back(json_of(cluster.card, reading));
  json["topology"] = report::link_matrix_document(cluster);
  return report::json_text(report::document(json)) + "\n";
}

}  // namespace shardlab::monitor
