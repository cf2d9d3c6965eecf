// The streams of one card other than its compute stream. Each runs its tasks in order. Tasks of different streams run
// at once, and slow each other where they need the same link.
#pragma once

#include <optional>
#include <span>

#include "training/predict/time/op_cost.h"

namespace shardlab {

class SideStreams {
 public:
  using Ticket = int;

  using Tickets = boost::container::small_vector<Ticket, 4>;
  static constexpr int kMostStreams = 32;

  /// `ready_s` is never earlier than a time that finish() has returned. A task that names no card links may use any.
  Ticket launch(int stream, double ready_s, const TransferCost& cost, const Tickets& after, CardLinks card_links = 0);

  /// When the task ends. Time runs on only as far as that, since later launches may still compete with the rest.
  double finish(Ticket ticket);

  /// When a task started. It must have ended.
  [[nodiscard]] double start_s(Ticket ticket) const { return tasks_[ticket].start_s.value_or(0); }

  /// Whether every task is known to have ended.
  [[nodiscard]] bool idle() const { return busy_streams_ == 0; }

 private:
  struct Task {
    double ready_s = 0;
    double left_s = 0;            ///< of the time that it takes alone
    PerLinkClass<double> load{};  ///< the share of that time for which it fills each kind of link
    Tickets after;
    CardLinks card_links = 0;
    std::optional<double> start_s;
    std::optional<double> end_s;
    Ticket next = 0;  ///< in its stream, unless it is the last
  };

  struct Queue {
    Ticket first = 0;
    Ticket last = 0;
  };

  void advance();
  /// The max-min fair speed of each running task, as a share of its speed alone.
  void share_links(std::span<const int> running, std::span<double> speeds) const;

  std::vector<Task> tasks_;
  std::array<Queue, kMostStreams> queues_;
  std::uint32_t busy_streams_ = 0;  ///< a bit for each whose queue has a task
  double now_s_ = 0;
};

}  // namespace shardlab
