#include "training/resilience/faults/memory_faults.h"

#include <algorithm>

namespace shardlab {
namespace {

std::optional<FailedAllocation> hold(MemoryReplay& replay, int card, int64_t bytes,
                                     Allocator::Handle* block = nullptr) {
  std::optional<FailedAllocation> failure = replay.tracker_of(card).hold(bytes, block);
  if (failure) failure->card = card;
  return failure;
}

}  // namespace

std::optional<FailedAllocation> MemoryFaults::take_leaks_again(MemoryReplay& replay) {
  pressures_.clear();
  for (const auto& [card, bytes] : leaked_bytes_) {
    if (auto failure = hold(replay, card, bytes)) return failure;
  }
  return std::nullopt;
}

/// A leak lands in whichever cached segment fits it best, and pins that segment. Pressure comes from outside the cache.
std::optional<FailedAllocation> MemoryFaults::apply(const ActiveFaults& faults, MemoryReplay& replay) {
  std::erase_if(pressures_, [&](const auto& entry) {
    if (std::ranges::count(faults, entry.first, &ActiveFault::fault) > 0) return false;
    replay.tracker_of(entry.second.card).drop(entry.second.block);
    return true;
  });
  for (const auto& [fault, card, is_new] : faults) {
    if (fault->kind == FaultKind::memory_leak) {
      leaked_bytes_[card] += fault->bytes;
      if (auto failure = hold(replay, card, fault->bytes)) return failure;
    } else if (fault->kind == FaultKind::hbm_pressure && !pressures_.contains(fault)) {
      replay.tracker_of(card).empty_cache();
      Pressure pressure{card};
      if (auto failure = hold(replay, card, fault->bytes, &pressure.block)) return failure;
      pressures_[fault] = pressure;
    }
  }
  return std::nullopt;
}

int64_t MemoryFaults::leaked_bytes() const {
  int64_t most = 0;
  for (const auto& [card, bytes] : leaked_bytes_) most = std::max(most, bytes);
  return most;
}

}  // namespace shardlab
