#include "training/predict/time/side_streams.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace shardlab {
namespace {

/// Max-min fairness: tasks that need less than an equal share of the link get what they need, and the rest split it.
void share_link(std::span<const double> loads, std::span<double> speeds) {
  if (std::ranges::count_if(loads, [](double load) { return load > 0; }) < 2) return;
  std::array<std::size_t, SideStreams::kMostStreams> places;
  const std::span order = std::span(places).first(loads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(loads[i] * speeds[i], i); });
  double spare = 1;
  for (std::size_t served = 0; served < order.size(); ++served) {
    const std::size_t i = order[served];
    const double granted = std::min(loads[i] * speeds[i], spare / static_cast<double>(order.size() - served));
    if (loads[i] > 0) speeds[i] = granted / loads[i];
    spare -= granted;
  }
}

}  // namespace

SideStreams::Ticket SideStreams::launch(int stream, double ready_s, const TransferCost& cost, const Tickets& after,
                                        CardLinks card_links) {
  const auto ticket = static_cast<Ticket>(tasks_.size());
  Task& task = tasks_.emplace_back();
  std::tie(task.ready_s, task.left_s, task.card_links) = std::tie(ready_s, cost.seconds, card_links);
  if (!after.empty()) task.after = after;
  for (std::size_t link = 0; link < kLinkClasses; ++link) {
    task.load[link] = cost.busy_s[link] > 0 ? std::min(1.0, cost.busy_s[link] / cost.seconds) : 0;
  }
  Queue& queue = queues_[stream];
  ((busy_streams_ & (1U << stream)) != 0 ? tasks_[queue.last].next : queue.first) = ticket;
  busy_streams_ |= 1U << stream;
  return queue.last = ticket;
}

double SideStreams::finish(Ticket ticket) {
  while (!tasks_[ticket].end_s) advance();
  return tasks_[ticket].end_s.value_or(0);
}

/// To the next moment at which a task starts or ends.
void SideStreams::advance() {
  double next_s = std::numeric_limits<double>::infinity();
  std::array<int, kMostStreams> streams;
  std::array<double, kMostStreams> speed;
  std::size_t count = 0;
  for (std::uint32_t left = busy_streams_; left != 0; left &= left - 1) {
    const int stream = std::countr_zero(left);
    const Task& task = tasks_[queues_[stream].first];
    if (!std::ranges::all_of(task.after, [&](Ticket earlier) { return tasks_[earlier].end_s.has_value(); })) continue;
    if (task.ready_s > now_s_) {
      next_s = std::min(next_s, task.ready_s);
    } else {
      speed[count] = 1;
      streams[count++] = stream;
    }
  }
  const std::span running = std::span(streams).first(count);
  if (count > 1) share_links(running, speed);
  const auto end_of = [&](std::size_t i) { return now_s_ + tasks_[queues_[running[i]].first].left_s / speed[i]; };
  for (std::size_t i = 0; i < running.size(); ++i) next_s = std::min(next_s, end_of(i));
  for (std::size_t i = 0; i < running.size(); ++i) {
    Task& task = tasks_[queues_[running[i]].first];
    if (!task.start_s) task.start_s = now_s_;
    if (end_of(i) > next_s) {
      task.left_s = std::max(0.0, task.left_s - (next_s - now_s_) * speed[i]);
      continue;
    }
    task.end_s = next_s;
    Queue& queue = queues_[running[i]];
    if (queue.first == queue.last) busy_streams_ &= ~(1U << running[i]);
    queue.first = task.next;
  }
  now_s_ = next_s;
}

void SideStreams::share_links(std::span<const int> running, std::span<double> speeds) const {
  const auto task = [&](std::size_t i) -> const Task& { return tasks_[queues_[running[i]].first]; };
  CardLinks named = 0;
  for (std::size_t i = 0; i < running.size(); ++i) named |= task(i).card_links;
  std::array<double, kMostStreams> loads;
  for (std::size_t kind = 0; kind < kLinkClasses; ++kind) {
    const bool by_link = kind == static_cast<std::size_t>(LinkClass::card_link) && named != 0;
    for (CardLinks left = by_link ? named : 1; left != 0; left &= left - 1) {
      const CardLinks link = CardLinks{1} << std::countr_zero(left);
      for (std::size_t i = 0; i < running.size(); ++i) {
        const bool uses = !by_link || task(i).card_links == 0 || (task(i).card_links & link) != 0;
        loads[i] = uses ? task(i).load[kind] : 0;
      }
      share_link(std::span(loads).first(running.size()), speeds);
    }
  }
}

}  // namespace shardlab
