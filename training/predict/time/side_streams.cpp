#include "training/predict/time/side_streams.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace shardlab {
namespace {

/// Max-min fairness: tasks that need less than an equal share of the link get what they need, and the rest split it.
void share_link(const std::vector<double>& loads, std::vector<double>& speeds) {
  if (std::ranges::count_if(loads, [](double load) { return load > 0; }) < 2) return;
  std::vector<std::size_t> order(loads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return loads[i] * speeds[i]; });
  double spare = 1;
  for (std::size_t served = 0; served < order.size(); ++served) {
    const std::size_t i = order[served];
    const double granted = std::min(loads[i] * speeds[i], spare / static_cast<double>(order.size() - served));
    if (loads[i] > 0) speeds[i] = granted / loads[i];
    spare -= granted;
  }
}

}  // namespace

SideStreams::Ticket SideStreams::launch(int stream, double ready_s, const TransferCost& cost, std::vector<Ticket> after,
                                        CardLinks card_links) {
  Task task{ready_s, cost.seconds, {}, std::move(after), card_links};
  for (std::size_t link = 0; link < kLinkClasses; ++link) {
    task.load[link] = cost.busy_s[link] > 0 ? std::min(1.0, cost.busy_s[link] / cost.seconds) : 0;
  }
  tasks_.push_back(std::move(task));
  ++unfinished_;
  return queues_[stream].emplace_back(static_cast<Ticket>(tasks_.size()) - 1);
}

double SideStreams::finish(Ticket ticket) {
  while (!tasks_[ticket].end_s) advance();
  return tasks_[ticket].end_s.value_or(0);
}

/// To the next moment at which a task starts or ends.
void SideStreams::advance() {
  double next_s = std::numeric_limits<double>::infinity();
  std::vector<int> running;
  for (int stream = 0; stream < std::ssize(queues_); ++stream) {
    if (queues_[stream].empty()) continue;
    const Task& task = tasks_[queues_[stream].front()];
    if (!std::ranges::all_of(task.after, [&](Ticket earlier) { return tasks_[earlier].end_s.has_value(); })) continue;
    if (task.ready_s > now_s_) {
      next_s = std::min(next_s, task.ready_s);
    } else {
      running.push_back(stream);
    }
  }
  const std::vector<double> speed = speeds(running);
  const auto end_of = [&](std::size_t i) { return now_s_ + tasks_[queues_[running[i]].front()].left_s / speed[i]; };
  for (std::size_t i = 0; i < running.size(); ++i) next_s = std::min(next_s, end_of(i));
  for (std::size_t i = 0; i < running.size(); ++i) {
    Task& task = tasks_[queues_[running[i]].front()];
    if (!task.start_s) task.start_s = now_s_;
    if (end_of(i) > next_s) {
      task.left_s = std::max(0.0, task.left_s - (next_s - now_s_) * speed[i]);
      continue;
    }
    task.end_s = next_s;
    queues_[running[i]].pop_front();
    --unfinished_;
  }
  now_s_ = next_s;
}

std::vector<double> SideStreams::speeds(const std::vector<int>& running) const {
  std::vector<double> speed(running.size(), 1);
  if (running.size() < 2) return speed;
  const auto task = [&](std::size_t i) -> const Task& { return tasks_[queues_[running[i]].front()]; };
  CardLinks named = 0;
  for (std::size_t i = 0; i < running.size(); ++i) named |= task(i).card_links;
  std::vector<double> loads(running.size());
  for (std::size_t kind = 0; kind < kLinkClasses; ++kind) {
    const bool by_link = kind == static_cast<std::size_t>(LinkClass::card_link) && named != 0;
    for (CardLinks left = by_link ? named : 1; left != 0; left &= left - 1) {
      const CardLinks link = CardLinks{1} << std::countr_zero(left);
      for (std::size_t i = 0; i < running.size(); ++i) {
        const bool uses = !by_link || task(i).card_links == 0 || (task(i).card_links & link) != 0;
        loads[i] = uses ? task(i).load[kind] : 0;
      }
      share_link(loads, speed);
    }
  }
  return speed;
}

}  // namespace shardlab
