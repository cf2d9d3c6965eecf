#include "training/resilience/faults/memory_faults.h"

#include <algorithm>
#include <tuple>

#include "core/lists.h"

namespace shardlab {
namespace {

std::optional<FailedAllocation> hold(MemoryReplay& replay, int card, int64_t bytes,
                                     Allocator::Handle* block = nullptr) {
  std::optional<FailedAllocation> failure = replay.tracker_of(card).hold(bytes, block);
  if (failure) failure->card = card;
  return failure;
}

}  // namespace

std::optional<FailedAllocation> MemoryFaults::set_up(FullSizeMemory& memory, bool has_moments) {
  pressures_.clear();
  journal_ = {has_moments, leaked_bytes_};
  if (auto failure = memory.replay().set_up(has_moments)) return failure;
  for (const auto& [card, bytes] : leaked_bytes_) {
    if (auto failure = hold(memory.replay(), card, bytes)) return failure;
  }
  return std::nullopt;
}

std::optional<FailedAllocation> MemoryFaults::run_step(FullSizeMemory& memory, const ActiveFaults& faults, int step,
                                                       int64_t batch, StepOutcome outcome) {
  JournalEntry entry{false, step, batch, 1, outcome.applied, outcome.first_applied};
  for (const ActiveFault& active : faults) {
    if (takes_memory(active.fault->kind)) entry.faults.push_back(active.index);
  }
  record(std::move(entry));
  std::optional<FailedAllocation> failure = apply(faults, memory.replay());
  if (!failure) return memory.run_step(step, batch, outcome, length_factor_of(faults));
  failure->step = step;
  return failure;
}

void MemoryFaults::record(JournalEntry step) {
  const auto kind_of = [](const JournalEntry& entry) {
    return std::tie(entry.applied, entry.first_applied, entry.faults);
  };
  JournalEntry* last = journal_.entries.empty() ? nullptr : &journal_.entries.back();
  if (last != nullptr && kind_of(*last) == kind_of(step) && last->first_step + last->steps == step.first_step &&
      last->first_batch + last->steps == step.first_batch) {
    ++last->steps;
  } else {
    journal_.entries.push_back(std::move(step));
  }
}

void MemoryFaults::empty_caches(FullSizeMemory& memory) {
  memory.replay().empty_caches();
  journal_.entries.push_back({.empties_caches = true});
}

std::optional<FailedAllocation> MemoryFaults::replay(FullSizeMemory& memory, const MemoryJournal& journal,
                                                     const FaultSchedule& schedule, int cards) {
  leaked_bytes_ = journal.leaked_bytes;
  std::optional<FailedAllocation> failure = set_up(memory, journal.has_moments);
  for (const JournalEntry& entry : journal.entries) {
    if (!failure && entry.empties_caches) empty_caches(memory);
    const ActiveFaults faults = mapped(entry.faults, [&](int index) { return schedule.as_active(index, cards); });
    for (int done = 0; !failure && done < entry.steps; ++done) {
      failure = run_step(memory, faults, entry.first_step + done, entry.first_batch + done,
                         {entry.applied, entry.first_applied});
    }
  }
  return failure;
}

/// A leak lands in whichever cached segment fits it best, and pins that segment. Pressure comes from outside the cache.
std::optional<FailedAllocation> MemoryFaults::apply(const ActiveFaults& faults, MemoryReplay& replay) {
  std::erase_if(pressures_, [&](const auto& entry) {
    if (std::ranges::count(faults, entry.first, &ActiveFault::fault) > 0) return false;
    replay.tracker_of(entry.second.card).drop(entry.second.block);
    return true;
  });
  for (const auto& [fault, card, is_new, index] : faults) {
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
