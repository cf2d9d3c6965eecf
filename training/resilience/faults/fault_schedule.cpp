#include "training/resilience/faults/fault_schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/units.h"
#include "scenario/keys/resilience_keys.h"

namespace shardlab {
namespace {

bool comes_with_its_batch(FaultKind kind) { return kind == FaultKind::bad_batch || kind == FaultKind::long_batch; }

bool lasts(FaultKind kind) {
  return kind == FaultKind::memory_leak || kind == FaultKind::hbm_pressure || kind == FaultKind::straggler ||
         kind == FaultKind::slow_link || kind == FaultKind::slow_input;
}

int draw_card(const RandomStream& random, std::uint64_t index, int cards) {
  return static_cast<int>(mix_bits(random.bits(index)) % static_cast<std::uint64_t>(cards));
}

}  // namespace

FaultSchedule::FaultSchedule(const Scenario& scenario) {
  for (const Fault& fault : scenario.faults) {
    const RandomStream random(scenario.train.seed, fmt::format("fault {}", states_.size()));
    const FaultProgress fresh{.fault = fault_list().show({.faults = {fault}}),
                              .card = fault.card.value_or(draw_card(random, 0, scenario.cluster.cards))};
    states_.push_back({fresh, &fault, random});
  }
}

FaultHistory FaultSchedule::history() const { return {attempts_, {states_.begin(), states_.end()}}; }

void FaultSchedule::restore(const FaultHistory& history) {
  attempts_ = history.attempts;
  std::vector<FaultProgress> saved = history.faults;
  for (FaultProgress& own : states_) {
    const auto found = std::ranges::find(saved, own.fault, &FaultProgress::fault);
    if (found == saved.end()) continue;
    own = *found;
    saved.erase(found);
  }
}

ActiveFault FaultSchedule::as_active(int index, int cards) const {
  return {.fault = states_.at(index).settings, .card = states_.at(index).card % cards, .index = index};
}

bool FaultSchedule::has_struck(FaultKind kind) const {
  return std::ranges::any_of(states_, [&](const State& each) { return each.has_begun && each.settings->kind == kind; });
}

bool FaultSchedule::is_due(const State& state, int step, int64_t batch) const {
  const Fault& fault = *state.settings;
  const bool by_batch = comes_with_its_batch(fault.kind);
  if (!fault.step) {
    const std::uint64_t bits = state.random.bits(by_batch ? static_cast<std::uint64_t>(batch) : attempts_);
    return std::ldexp(static_cast<double>(bits >> 11), -53) < fault.rate;
  }
  if (by_batch) return batch == *fault.step;
  // A run that resumes with a new lasting fault, after the step where it begins, still has it.
  const bool still_lasts = lasts(fault.kind) && step > *fault.step && step - *fault.step < fault.steps.value_or(step);
  return (step == *fault.step && fault.repeat) || (!state.has_begun && (step == *fault.step || still_lasts));
}

ActiveFaults FaultSchedule::draw(int step, int64_t batch, int cards) {
  ++attempts_;
  ActiveFaults faults;
  for (State& state : states_) {
    const Fault& fault = *state.settings;
    const bool is_new = state.attempts_left == 0 && is_due(state, step, batch);
    if (is_new) {
      state.has_begun = true;
      state.attempts_left = lasts(fault.kind) ? fault.steps.value_or(std::numeric_limits<int>::max()) : 1;
      if (fault.steps && fault.step) state.attempts_left -= step - *fault.step;
      const bool moves = !fault.step && !fault.card && !takes_memory(fault.kind) && !comes_with_its_batch(fault.kind);
      if (moves) state.card = draw_card(state.random, attempts_, cards);
    }
    if (state.attempts_left == 0) continue;
    --state.attempts_left;
    faults.push_back({&fault, state.card % cards, is_new, static_cast<int>(&state - states_.data())});
  }
  return faults;
}

std::vector<int> FaultSchedule::cards_with_memory_faults(int cards) const {
  std::vector<int> found;
  for (const State& state : states_) {
    if (takes_memory(state.settings->kind)) found.push_back(state.card % cards);
  }
  return found;
}

bool takes_memory(FaultKind kind) {
  return kind == FaultKind::memory_leak || kind == FaultKind::hbm_pressure || kind == FaultKind::long_batch;
}

double length_factor_of(const ActiveFaults& faults) {
  double factor = 1;
  for (const ActiveFault& active : faults) {
    if (active.is(FaultKind::long_batch)) factor = active.fault->factor;
  }
  return factor;
}

std::string describe(const Fault& fault) {
  constexpr std::array kLinks = {"the card links are", "PCIe is", "the network is"};
  switch (fault.kind) {
    case FaultKind::nan_gradient: return "a weight gradient turns to NaN";
    case FaultKind::inf_activation: return "an activation turns to infinity";
    case FaultKind::bit_flip: return fmt::format("bit {} of a weight flips", fault.bit);
    case FaultKind::bad_batch: return "the batch is random tokens";
    case FaultKind::outlier: return fmt::format("one value in each MLP is {:g} times the largest", fault.factor);
    case FaultKind::lr_spike: return fmt::format("the learning rate is {:g} times too high", fault.factor);
    case FaultKind::memory_leak: return fmt::format("{} leaks in every step", format_bytes(fault.bytes));
    case FaultKind::hbm_pressure: return fmt::format("something else takes {} of HBM", format_bytes(fault.bytes));
    case FaultKind::long_batch: return fmt::format("the samples are {:g} times as long", fault.factor);
    case FaultKind::straggler: return fmt::format("the card computes {:g} times slower", fault.factor);
    case FaultKind::slow_link:
      return fmt::format("{} {:g} times slower", kLinks.at(static_cast<std::size_t>(fault.link)), fault.factor);
    case FaultKind::slow_input: return fmt::format("a batch takes {:g} healthy steps to load", fault.factor);
    case FaultKind::card_loss: return "the card vanishes";
    case FaultKind::hang: return "the card stops before its backward pass";
  }
  return {};
}

}  // namespace shardlab
