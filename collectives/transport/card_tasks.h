#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <mutex>

#include "collectives/transport/fabric.h"
#include "core/task_pool.h"

namespace shardlab {

/// The cards of one process as resumable tasks, each with an inbox. A card that waits yields its thread, and a message
/// schedules it again. Any thread may deliver and take.
class CardTasks {
 public:
  using Resume = std::function<CardProgress(int card)>;

  /// With no threads, cards run only in run_one(). `on_idle` is called, with a lock held, when the last one pauses.
  CardTasks(const std::vector<int>& cards, int threads, std::function<void()> on_idle);

  /// `resume` must live until finish() or cancel() returns.
  void start(const Resume& resume);
  bool run_one() { return !has_threads_ && pool_.run_one(); }

  /// Waits until no card can run, ends the run, and rethrows what a card threw.
  void finish();
  /// Ends the run as soon as the cards that are running pause.
  void cancel();

  void deliver(const Channel& channel, ReceivedMessage received);
  std::optional<ReceivedMessage> take(const Channel& channel);

  /// How many cards wait for a message, once none can run. Rethrows what a card threw.
  [[nodiscard]] std::optional<int> waiting_if_idle();

 private:
  enum class State : std::uint8_t { finished, waiting, runnable, runnable_notified };

  struct Card {
    State state = State::finished;
    std::map<std::pair<int, int>, std::deque<ReceivedMessage>> inbox;  ///< by sender and tag
  };

  Card& local_card(int card);
  void schedule(int card);
  void run_card(int card);
  void wait_until_idle();

  std::mutex mutex_;
  std::condition_variable became_idle_;
  std::function<void()> on_idle_;
  std::map<int, Card> cards_;
  const Resume* resume_ = nullptr;  ///< null once the run has ended or failed
  int runnable_ = 0;
  int unfinished_ = 0;
  std::exception_ptr error_;
  bool has_threads_;
  TaskPool pool_;  // last, so that its threads end first
};

}  // namespace shardlab
