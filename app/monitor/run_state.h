// A run as its onlookers know it, and the documents that they are given.
#pragma once

#include <deque>

#include "training/resilience/card_readings.h"

namespace shardlab::monitor {

struct RunState {
  std::optional<Miniature> miniature;
  std::optional<StepRecord> last_step;
  int64_t steps_run = 0;
  int64_t steps_skipped = 0;
  std::map<std::string, int64_t> event_counts;
  std::deque<Event> recent_events;
  double clock_s = 0;
  ClusterReading cards;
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
