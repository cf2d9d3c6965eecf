#include "training/resilience/detectors/detectors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/units.h"

namespace shardlab {
namespace {

constexpr std::size_t kLossesRemembered = 5;
constexpr std::size_t kFewestLosses = 3;
constexpr std::size_t kGrowthReadings = 3;
constexpr double kScaleFall = 16;
constexpr double kNormSpike = 5;
constexpr double kSlowStep = 1.05;
constexpr std::size_t kCardsListed = 4;
constexpr std::size_t kWaitsListed = 3;

std::string waiting_cards(const std::vector<int>& cards) {
  if (cards.size() == 1) return fmt::format("card {} waits", cards[0]);
  const std::span shown(cards.data(), std::min(cards.size(), kCardsListed));
  const std::string rest = cards.size() > shown.size() ? fmt::format(" and {} more", cards.size() - shown.size()) : "";
  return fmt::format("cards {}{} wait", fmt::join(shown, ", "), rest);
}

std::string_view part_that_grew(const StepParts& now, const StepParts& before) {
  const double comm_s = now.exposed_comm_s - before.exposed_comm_s;
  const double host_s = now.host_s - before.host_s;
  const double work_s = now.compute_s + now.recompute_s - before.compute_s - before.recompute_s;
  if (work_s >= std::max(comm_s, host_s)) return "computing";
  return comm_s > host_s ? "waiting for links" : "waiting for the host or its data";
}

}  // namespace

bool Detectors::begins(const std::string& condition, bool holds) {
  if (!holds) history_.ongoing.erase(condition);
  return holds && history_.ongoing.insert(condition).second;
}

std::vector<Event> Detectors::check_step(const Recovery& settings, const Attempt& attempt) {
  const StepRecord& record = attempt.report.record;
  check_memory(settings, attempt.step, attempt.report.memory);
  check_time(attempt.timed);
  check_scale(record);
  if (std::isfinite(record.grad_norm)) check_gradient_norm(record.grad_norm, record.reward_margin.has_value());
  return std::exchange(events_, {});
}

void Detectors::check_memory(const Recovery& settings, int step, const MemoryBytes& memory) {
  const double share = static_cast<double>(memory.peak_allocated) / static_cast<double>(memory.budget);
  if (begins("high", share > settings.memory_threshold)) {
    events_.push_back({.kind = "memory_high",
                       .message = fmt::format("the fullest card has allocated {:.0f}% of its budget", 100 * share)});
  }
  std::deque<int64_t>& resident_bytes = history_.resident_bytes;
  resident_bytes.push_back(memory.resident);
  if (resident_bytes.size() > kGrowthReadings) resident_bytes.pop_front();
  const bool grows = resident_bytes.size() == kGrowthReadings &&
                     std::ranges::adjacent_find(resident_bytes, std::greater_equal{}) == resident_bytes.end();
  if (begins("growing", grows)) {
    const int64_t bytes_per_step = resident_bytes[kGrowthReadings - 1] - resident_bytes[kGrowthReadings - 2];
    events_.push_back({.kind = "memory_growing",
                       .message = fmt::format("resident memory grows by {} a step, and will run out by step {}",
                                              format_bytes(bytes_per_step),
                                              step + 1 + (memory.budget - memory.peak_allocated) / bytes_per_step)});
  }
}

void Detectors::check_time(const TimedStep& timed) {
  const double slowdown = timed.time.step_s / timed.healthy.step_s;
  if (begins("slow step", slowdown > kSlowStep)) {
    events_.push_back({.kind = "slow_step",
                       .message = fmt::format("the step took {:.2f} times the usual, most of the rise in {}", slowdown,
                                              part_that_grew(timed.time.parts, timed.healthy.parts))});
  }
  const auto slowest = std::ranges::max_element(timed.cards, {}, &CardTime::slowdown);
  if (begins("slow card", slowest != timed.cards.end() && slowest->is_straggler())) {
    events_.push_back(
        {0, "slow_card", slowest->card,
         fmt::format("its kernels take {:.2f} times as long as its peers', who wait", slowest->slowdown())});
  }
}

std::optional<Event> Detectors::check_replicas(const std::optional<ReplicaMismatch>& mismatch) {
  if (!begins("replicas", mismatch.has_value()) || !mismatch) return std::nullopt;
  return Event{0, "replicas_differ", mismatch->card,
               fmt::format("its copy of the weights from {} on differs from the others'", mismatch->parameter)};
}

void Detectors::check_gradient_norm(double norm, bool has_pairs) {
  if (!history_.first_norm) history_.first_norm = norm;
  const double before = history_.recent_norms.empty() ? 0 : std::ranges::min(history_.recent_norms);
  history_.recent_norms.push_back(norm);
  if (history_.recent_norms.size() > kLossesRemembered) history_.recent_norms.pop_front();
  // Once pairs are told apart their gradient all but vanishes, and one close pair multiplies it.
  const double usual = has_pairs ? std::max(before, *history_.first_norm) : before;
  if (!begins("gradient spike", before > 0 && norm > kNormSpike * usual)) return;
  events_.push_back({.kind = "gradient_spike",
                     .message = fmt::format("the gradient norm is {:.3g}, from {:.3g} a few steps ago", norm, before)});
}

/// Overflows are usual while a scale first comes down, and singly after that.
void Detectors::check_scale(const StepRecord& record) {
  if (!record.skipped) history_.last_clean_scale = record.loss_scale;
  if (!begins("scale falling", record.loss_scale * kScaleFall <= history_.last_clean_scale)) return;
  events_.push_back(
      {.kind = "scale_falling",
       .message = fmt::format(
           "the loss scale has fallen from {} to {} with no clean step, so the overflows may not depend on it",
           history_.last_clean_scale, record.loss_scale)});
}

bool Detectors::count_overflow_at_floor(const LossScale& settings, const StepRecord& record) {
  const bool at_floor = settings.rule == ScalerRule::fixed || record.loss_scale <= std::max(settings.min, 1.0);
  history_.overflows_at_floor = record.skipped && at_floor ? history_.overflows_at_floor + 1 : 0;
  return history_.overflows_at_floor > 0 && history_.overflows_at_floor % kOverflowsWhenStuck == 0;
}

std::optional<Event> find_spike(const Scenario& scenario, const std::vector<double>& recent_losses, double loss) {
  if (recent_losses.size() < kFewestLosses) return std::nullopt;
  std::vector<double> sorted = recent_losses;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  // A few pairs make a noisy mean on its way to 0, so it must also be worse than a guess.
  const double usual = scenario.train.has_pairs() ? std::max(median, std::numbers::ln2) : median;
  if (!(loss > scenario.recovery.spike_ratio * usual)) return std::nullopt;
  return Event{.kind = "loss_spike", .message = fmt::format("the loss is {:.4g}, from about {:.4g}", loss, median)};
}

void remember_loss(std::vector<double>& recent_losses, double loss) {
  if (!std::isfinite(loss)) return;
  recent_losses.push_back(loss);
  if (recent_losses.size() > kLossesRemembered) recent_losses.erase(recent_losses.begin());
}

std::string place_of(const Program& program, const ResultSite& spot) {
  return fmt::format("{}, from {} in the {}", program.tensors[spot.tensor].name, name_of(spot.op),
                     program.name_of_call(spot.call, program.stage_of(spot.card)));
}

std::optional<Event> find_skipped_collective(const Program& program, const std::vector<Stall>& stalls) {
  const auto where = [&](const Stall& stall) {
    return fmt::format("{} in the {}", name_of(stall.op),
                       program.name_of_call(stall.call, program.stage_of(stall.card)));
  };
  for (const Stall& waiting : stalls) {
    if (waiting.has_finished || !is_collective(waiting.op)) continue;
    const Stall& other = *std::ranges::find(stalls, waiting.awaited, &Stall::card);
    const bool is_ahead =
        &program.stage_of(other.card) == &program.stage_of(waiting.card) && other.place > waiting.place;
    if (!other.has_finished && !is_ahead) continue;
    return Event{0, "collective_skipped", other.card,
                 fmt::format("it {}, and never joined the {} where card {} waits for it",
                             other.has_finished ? "has ended the step" : "has gone on to the " + where(other),
                             where(waiting), waiting.card)};
  }
  return std::nullopt;
}

std::string describe(const Program& program, const NonFinite& first) {
  const std::string place = program.name_of_call(first.call, program.stage_of(first.card));
  return fmt::format("{} in the {}, micro-batch {}, gave {} in {}", name_of(first.op), place, first.micro_batch,
                     first.is_nan ? "a NaN" : "an infinity", program.tensors[first.tensor].name);
}

std::string describe(const std::vector<Stall>& stalls) {
  const auto is_silent = [&](int card) {
    return std::ranges::any_of(stalls, [&](const Stall& each) { return each.card == card && each.is_silent(); });
  };
  // Those who wait for the silent card itself come first.
  std::map<std::tuple<bool, int, OpKind, Group>, std::vector<int>> waiters;
  for (const Stall& stall : stalls) {
    if (stall.has_finished || stall.is_silent()) continue;
    waiters[{!is_silent(stall.awaited), stall.awaited, stall.op, stall.group}].push_back(stall.card);
  }
  std::vector<std::string> parts;
  std::size_t unlisted = 0;
  for (const auto& [wait, cards] : waiters) {
    const auto& [indirect, awaited, op, group] = wait;
    if (parts.size() == kWaitsListed) {
      unlisted += cards.size();
      continue;
    }
    const std::string where =
        op == OpKind::receive ? "a pipeline receive" : fmt::format("{} over the {} group", name_of(op), name_of(group));
    parts.push_back(fmt::format("{} for card {} in {}", waiting_cards(cards), awaited, where));
  }
  if (unlisted > 0) parts.push_back(fmt::format("{} more wait behind them", unlisted));
  return parts.empty() ? "no other card waits for it" : fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace shardlab
