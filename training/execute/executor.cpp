#include "training/execute/executor.h"

#include <algorithm>
#include <cstring>

#include "core/errors.h"

namespace shardlab {
namespace {

struct CardReport {
  int card = 0;
  StepReport step;
  PerLinkClass<int64_t> sent_bytes{};
};

/// Every process's items, by rank.
template <typename Item>
std::vector<Item> share(Processes& processes, const std::vector<Item>& own) {
  static_assert(std::is_trivially_copyable_v<Item>);
  std::vector<Item> all;
  for (const std::string& bytes :
       processes.share({reinterpret_cast<const char*>(own.data()), own.size() * sizeof(Item)})) {
    for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(Item)) {
      std::memcpy(static_cast<void*>(&all.emplace_back()), &bytes[offset], sizeof(Item));
    }
  }
  return all;
}

}  // namespace

Executor::Executor(const Workload& workload, Processes& processes, Ledger::Limit limit, OpHook after_op)
    : processes_(processes), after_op_(std::move(after_op)), fabric_(processes, workload.program.mesh.cards()) {
  for (const int card : fabric_.local_cards()) {
    cards_.try_emplace(card, workload, card, fabric_.transport(), limit, after_op_);
  }
}

StepReport Executor::run_step(int step) {
  for (auto& [index, card] : cards_) card.begin(step);
  const bool finished = fabric_.run([&](int card) { return cards_.at(card).resume(); });

  std::vector<CardReport> reports;
  for (auto& [index, card] : cards_) {
    const StepControl& control = card.control();
    reports.push_back(
        {index,
         {control.verdict(), control.outcome(), control.record(), card.memory(), {}, card.routing(), card.exhaustion()},
         card.take_sent_bytes()});
  }
  reports = share(processes_, reports);
  std::ranges::sort(reports, {}, &CardReport::card);

  StepReport all = reports.front().step;
  all.routing = {};
  for (const CardReport& report : reports) {
    all.routing.experts += report.step.routing.experts;
    all.routing.cards += report.step.routing.cards;
    all.routing.routings += report.step.routing.routings;
    all.memory = fuller(all.memory, report.step.memory);
    keep_most(all.sent, report.sent_bytes);
    if (!all.exhaustion) all.exhaustion = report.step.exhaustion;
  }
  ensure(finished || all.exhaustion, "the cards wait for each other in step {}", step);
  return all;
}

std::string Executor::weights_digest() {
  std::vector<std::uint64_t> parts;
  parts.reserve(cards_.size());
  for (auto& [index, card] : cards_) parts.push_back(card.digest_part());
  std::uint64_t digest = 0;
  for (const std::uint64_t part : share(processes_, parts)) digest += part;
  return fmt::format("{:016x}", digest);
}

}  // namespace shardlab
