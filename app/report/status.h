#pragma once

#include <string_view>

#include "shardlab/results.h"

namespace shardlab::report {

constexpr std::string_view name_of(RunStatus status) {
  switch (status) {
    case RunStatus::completed: return "completed";
    case RunStatus::out_of_memory: return "out_of_memory";
    case RunStatus::diverged: return "diverged";
    case RunStatus::hung: return "hung";
    case RunStatus::lost_card: return "lost_card";
    case RunStatus::stopped: return "stopped";
  }
  return {};
}

}  // namespace shardlab::report
