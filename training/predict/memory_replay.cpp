#include "training/predict/memory_replay.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace shardlab {
namespace {

/// How many whole times the actions from `earlier` to `now` recur from `now` on, on later micro-batches.
int recurrences(const std::vector<Action>& actions, std::size_t earlier, std::size_t now) {
  const std::size_t period = now - earlier;
  const int shift = actions[now].micro_batch - actions[earlier].micro_batch;
  std::size_t next = now;
  while (next < actions.size() && actions[next].routine == actions[next - period].routine &&
         actions[next].micro_batch == actions[next - period].micro_batch + shift) {
    ++next;
  }
  return static_cast<int>((next - now) / period);
}

}  // namespace

MemoryReplay::MemoryReplay(const Program& program, const Cluster& cluster, Ledger::Limit limit, Skipping skipping)
    : program_(program), limit_(limit), skipping_(skipping) {
  const auto first_card = [&](int stage) { return program.mesh.moved(0, Axis::pipeline, stage); };
  for (const int stage : stages_to_replay(program)) add_ledger(first_card(stage), cluster);
  for (int stage = 0; skipping == Skipping::never && stage < std::ssize(program.stages); ++stage) {
    add_ledger(first_card(stage), cluster);
  }
}

void MemoryReplay::add_ledger(int card, const Cluster& cluster) {
  ledgers_.try_emplace(card, program_, cluster, program_.mesh.coordinate(Axis::pipeline, card), limit_);
}

void MemoryReplay::empty_caches() {
  for (auto& [card, ledger] : ledgers_) ledger.empty_cache();
}

std::optional<Exhaustion> MemoryReplay::set_up(bool has_moments) {
  return run_stages(has_moments ? &Stage::resume : &Stage::setup, 0, {}, 1, {});
}

std::optional<Exhaustion> MemoryReplay::run_step(int step, StepOutcome outcome, double length_factor,
                                                 const Lengths& lengths) {
  return run_stages(&Stage::step, step, outcome, length_factor, lengths);
}

std::optional<Exhaustion> MemoryReplay::reach_steady_state() {
  if (auto failure = set_up()) return failure;
  if (auto failure = run_step(1, {.first_applied = true})) return failure;
  return run_step(2, {});
}

MemoryBytes MemoryReplay::summary() const {
  MemoryBytes fullest = ledgers_.at(0).summary();
  for (const auto& [card, ledger] : ledgers_) fullest = fuller(fullest, ledger.summary());
  return fullest;
}

int64_t MemoryReplay::most_reserved_bytes() const {
  int64_t most = 0;
  for (const auto& [card, ledger] : ledgers_) most = std::max(most, ledger.summary().peak_reserved);
  return most;
}

std::optional<Exhaustion> MemoryReplay::run_stages(std::vector<Action> Stage::*actions, int step, StepOutcome outcome,
                                                   double length_factor, const Lengths& lengths) {
  for (auto& [card, ledger] : ledgers_) {
    if (auto failure = run(program_.stage_of(card).*actions, outcome, length_factor, lengths, card)) {
      failure->card = card;
      failure->step = step;
      return failure;
    }
    ledger.end_step();
  }
  return std::nullopt;
}

std::optional<Exhaustion> MemoryReplay::run(const std::vector<Action>& actions, StepOutcome outcome,
                                            double length_factor, const Lengths& lengths, int card) {
  Ledger& ledger = ledgers_.at(card);
  std::unordered_map<std::uint64_t, std::size_t> seen;
  for (std::size_t now = 0; now < actions.size(); ++now) {
    if (skipping_ == Skipping::when_state_repeats && !lengths && actions[now].kind == ActionKind::forward) {
      const auto [entry, is_new] = seen.try_emplace(ledger.state_hash(actions[now].micro_batch), now);
      const std::size_t earlier = std::exchange(entry->second, now);
      if (const int times = is_new ? 0 : recurrences(actions, earlier, now); times > 0) {
        ledger.renumber(times * (actions[now].micro_batch - actions[earlier].micro_batch));
        now += times * (now - earlier);
      }
    }
    if (!outcome.admits(actions[now].guard)) continue;
    const Bindings bindings = lengths ? lengths(card, actions[now].micro_batch) : program_.largest;
    if (auto failure = run(actions[now], bindings.lengthened(length_factor), ledger)) return failure;
  }
  return std::nullopt;
}

std::optional<Exhaustion> MemoryReplay::run(const Action& action, const Bindings& bindings, Ledger& ledger) const {
  for (const Call& call : program_.routines[action.routine]) {
    const Site site{call.layer, action.micro_batch};
    for (const Op& op : program_.blocks[call.block].ops) {
      if (auto failure = ledger.enter(op, site, bindings)) {
        failure->call = call;
        return failure;
      }
      ledger.leave(op, site);
    }
  }
  return std::nullopt;
}

}  // namespace shardlab
