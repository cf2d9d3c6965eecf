// What the monitor knows of a run, and the documents that it serves.
#pragma once

#include "training/resilience/detectors/card_readings.h"

namespace shardlab::monitor {

struct RunState {
  RunResult so_far;  ///< only its steps, events and miniature
  double clock_s = 0;
  ClusterReading cards;  ///< with no job until the first attempt

  [[nodiscard]] int step() const { return so_far.steps.empty() ? 0 : so_far.steps.back().step; }
};

/// The first 64 cards, the first of each stage, and any that differ from their stage.
std::vector<CardReading> listed_cards(const ClusterReading& cards);

/// What is in use beside the allocator's pool, such as the communicators' buffers.
int64_t outside_bytes(const CardSpec& spec, const CardReading& card);

/// With `card`, it lists that one alone.
std::string status_json(const RunState& state, std::optional<int> card);

/// In the Prometheus text format, version 0.0.4.
std::string prometheus_text(const RunState& state);

}  // namespace shardlab::monitor
