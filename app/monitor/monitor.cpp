#include "app/monitor/monitor.h"

#include <fmt/core.h>

#include <charconv>

#include "app/report/html/pages.h"
#include "training/resilience/compiled.h"

namespace shardlab::monitor {
namespace {

constexpr std::size_t kRecentEvents = 20;

}  // namespace

Monitor::Monitor(const Endpoint& endpoint, Job job)
    : job_(std::move(job)), server_(endpoint, std::bind_front(&Monitor::answer, this)) {}

void Monitor::on_start(const std::optional<Miniature>& miniature) {
  const std::lock_guard lock(mutex_);
  news_.miniature = miniature;
}

void Monitor::on_attempt(const WatchedAttempt& attempt) {
  const std::lock_guard lock(mutex_);
  if (attempt.record != nullptr) news_.steps.push_back(*attempt.record);
  news_.events.insert(news_.events.end(), attempt.events.begin(), attempt.events.end());
  news_.clock_s = attempt.clock_s;
  news_.cards = attempt.cards;
}

void Monitor::take_news() {
  News news;
  {
    const std::lock_guard lock(mutex_);
    if (!news_.cards) return;
    news = std::exchange(news_, {news_.miniature});
  }
  so_far_.miniature = state_.miniature = news.miniature;
  state_.clock_s = news.clock_s;
  state_.cards = std::move(*news.cards);
  for (const StepRecord& record : news.steps) {
    state_.last_step = so_far_.steps.emplace_back(record);
    ++state_.steps_run;
    state_.steps_skipped += record.skipped ? 1 : 0;
  }
  for (const Event& event : news.events) {
    ++state_.event_counts[event.kind];
    state_.recent_events.push_back(so_far_.events.emplace_back(event));
    if (state_.recent_events.size() > kRecentEvents) state_.recent_events.pop_front();
  }
}

Reply Monitor::status(const std::string& query) const {
  constexpr std::string_view kPrefix = "card=";
  if (query.empty()) return {200, "application/json", status_json(state_, std::nullopt)};
  const int cards = state_.cards.job->scenario.cluster.cards;
  int card = -1;
  const char* const end = query.data() + query.size();
  const bool is_number =
      query.starts_with(kPrefix) && std::from_chars(query.data() + kPrefix.size(), end, card).ptr == end;
  if (!is_number || card < 0 || card >= cards)
    return {.status = 400, .body = fmt::format("the job has cards 0 to {}; ask for /status?card=N\n", cards - 1)};
  return {200, "application/json", status_json(state_, card)};
}

Reply Monitor::answer(const std::string& target) {
  const std::string path = target.substr(0, target.find('?'));
  if (path != "/" && path != "/status" && path != "/metrics")
    return {.status = 404, .body = "there are /, /status and /metrics\n"};
  take_news();
  if (path == "/") {
    if (!first_plan_) first_plan_.emplace(job_.estimate(), picture_step(job_.scenario()));
    return {200, "text/html; charset=utf-8",
            report::run_page(job_.scenario(), first_plan_->first, first_plan_->second, so_far_, true)};
  }
  if (!state_.cards.job) return {.status = 503, .body = kNotSetUp};
  if (path == "/metrics") return {200, "text/plain; version=0.0.4; charset=utf-8", prometheus_text(state_)};
  return status(target.substr(std::min(target.size(), path.size() + 1)));
}

}  // namespace shardlab::monitor
