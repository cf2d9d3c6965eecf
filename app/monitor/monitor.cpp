#include "app/monitor/monitor.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "app/report/html/pages.h"
#include "training/run/compiled_job.h"

namespace shardlab::monitor {
namespace {

Reply status_reply(const RunState& state, const std::string& query) {
  constexpr std::string_view kPrefix = "card=";
  if (query.empty()) return {200, "application/json", status_json(state, std::nullopt)};
  const int cards = state.cards.job->scenario.cluster.cards;
  int card = -1;
  const char* const end = query.data() + query.size();
  const bool is_number =
      query.starts_with(kPrefix) && std::from_chars(query.data() + kPrefix.size(), end, card).ptr == end;
  if (!is_number || card < 0 || card >= cards)
    return {.status = 400, .body = fmt::format("the job has cards 0 to {}; ask for /status?card=N\n", cards - 1)};
  return {200, "application/json", status_json(state, card)};
}

}  // namespace

Monitor::Monitor(const Endpoint& endpoint, Job job)
    : job_(std::move(job)), server_(endpoint, std::bind_front(&Monitor::answer, this)) {}

void Monitor::on_start(const std::optional<Miniature>& miniature) {
  const std::lock_guard lock(mutex_);
  state_.so_far.miniature = miniature;
}

void Monitor::on_attempt(const ObservedAttempt& attempt) {
  const std::lock_guard lock(mutex_);
  if (attempt.record != nullptr) state_.so_far.steps.push_back(*attempt.record);
  std::ranges::copy(attempt.events, std::back_inserter(state_.so_far.events));
  state_.clock_s = attempt.clock_s;
  state_.cards = attempt.cards;
}

RunState Monitor::copy_of_state() {
  const std::lock_guard lock(mutex_);
  return state_;
}

Reply Monitor::answer(const std::string& target) {
  const std::string path = target.substr(0, target.find('?'));
  if (path != "/" && path != "/status" && path != "/metrics")
    return {.status = 404, .body = "there are /, /status and /metrics\n"};
  const RunState state = copy_of_state();
  if (path == "/") {
    if (!first_plan_) first_plan_.emplace(job_.estimate(), picture_step(job_.scenario()));
    return {200, "text/html; charset=utf-8",
            report::run_page(job_.scenario(), first_plan_->first, first_plan_->second, state.so_far, true)};
  }
  if (!state.cards.job) return {.status = 503, .body = kNotSetUp};
  if (path == "/metrics") return {200, "text/plain; version=0.0.4; charset=utf-8", prometheus_text(state)};
  return status_reply(state, target.substr(std::min(target.size(), path.size() + 1)));
}

}  // namespace shardlab::monitor
