// The streams of one card other than its compute stream. Each runs its tasks in order. Tasks of different streams run
// at once, and slow each other where they need the same link.
#pragma once

#include <deque>
#include <optional>

#include "training/predict/time/op_cost.h"

namespace shardlab {

class SideStreams {
 public:
  using Ticket = int;

  explicit SideStreams(int streams) : queues_(streams) {}

  /// `ready_s` is never earlier than a time that finish() has returned. A task that names no card links may use any.
  Ticket launch(int stream, double ready_s, const TransferCost& cost, std::vector<Ticket> after,
                CardLinks card_links = 0);

  /// When the task ends. Time runs on only as far as that, since later launches may still compete with the rest.
  double finish(Ticket ticket);

  /// When a task started. It must have ended.
  [[nodiscard]] double start_s(Ticket ticket) const { return tasks_[ticket].start_s.value_or(0); }

  /// Whether every task is known to have ended.
  [[nodiscard]] bool idle() const { return unfinished_ == 0; }

 private:
  struct Task {
    double ready_s = 0;
    double left_s = 0;            ///< of the time that it takes alone
    PerLinkClass<double> load{};  ///< the share of that time for which it fills each kind of link
    std::vector<Ticket> after;
    CardLinks card_links = 0;
    std::optional<double> start_s;
    std::optional<double> end_s;
  };

  void advance();
  /// The max-min fair speed of each running task, as a share of its speed alone.
  [[nodiscard]] std::vector<double> speeds(const std::vector<int>& running) const;

  std::vector<Task> tasks_;
  std::vector<std::deque<Ticket>> queues_;
  int unfinished_ = 0;
  double now_s_ = 0;
};

}  // namespace shardlab
