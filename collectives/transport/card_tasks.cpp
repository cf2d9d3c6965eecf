#include "collectives/transport/card_tasks.h"

#include <utility>

#include "core/errors.h"

namespace shardlab {

CardTasks::CardTasks(const std::vector<int>& cards, int threads, std::function<void()> on_idle)
    : on_idle_(std::move(on_idle)), has_threads_(threads > 0), pool_(threads) {
  for (const int card : cards) cards_.try_emplace(card);
}

void CardTasks::start(const Resume& resume) {
  const std::lock_guard lock(mutex_);
  resume_ = &resume;
  error_ = nullptr;
  unfinished_ = static_cast<int>(cards_.size());
  for (const auto& entry : cards_) schedule(entry.first);
}

void CardTasks::finish() {
  wait_until_idle();
  cancel();
  if (error_) std::rethrow_exception(error_);
}

void CardTasks::cancel() {
  {
    const std::lock_guard lock(mutex_);
    resume_ = nullptr;
  }
  wait_until_idle();
}

void CardTasks::deliver(const Channel& channel, ReceivedMessage received) {
  const std::lock_guard lock(mutex_);
  Card& card = local_card(channel.to);
  card.inbox[{channel.from, channel.tag}].push_back(std::move(received));
  if (card.state == State::runnable) card.state = State::runnable_notified;
  if (card.state == State::waiting && resume_ != nullptr) schedule(channel.to);
}

std::optional<ReceivedMessage> CardTasks::take(const Channel& channel) {
  const std::lock_guard lock(mutex_);
  auto& inbox = local_card(channel.to).inbox;
  const auto queue = inbox.find({channel.from, channel.tag});
  if (queue == inbox.end()) return std::nullopt;
  ReceivedMessage received = std::move(queue->second.front());
  queue->second.pop_front();
  if (queue->second.empty()) inbox.erase(queue);
  return received;
}

std::optional<int> CardTasks::waiting_if_idle() {
  const std::lock_guard lock(mutex_);
  if (error_) std::rethrow_exception(error_);
  return runnable_ == 0 ? std::optional(unfinished_) : std::nullopt;
}

CardTasks::Card& CardTasks::local_card(int card) {
  const auto found = cards_.find(card);
  ensure(found != cards_.end(), "card {} is not in this process", card);
  return found->second;
}

void CardTasks::schedule(int card) {
  local_card(card).state = State::runnable;
  ++runnable_;
  pool_.post([this, card] { run_card(card); });
}

void CardTasks::run_card(int card) {
  std::unique_lock lock(mutex_);
  State& state = local_card(card).state;
  state = State::runnable;
  CardProgress progress = CardProgress::waiting;
  if (const Resume* resume = resume_) {
    lock.unlock();
    try {
      progress = (*resume)(card);
      lock.lock();
    } catch (...) {
      lock.lock();
      if (!error_) error_ = std::current_exception();
      resume_ = nullptr;
    }
  }
  if (progress == CardProgress::finished) {
    state = State::finished;
    --unfinished_;
  } else if (state == State::runnable_notified) {
    schedule(card);  // it may have checked its inbox just before the message came
  } else {
    state = State::waiting;
  }
  if (--runnable_ == 0 && has_threads_) {
    became_idle_.notify_one();
    on_idle_();
  }
}

void CardTasks::wait_until_idle() {
  while (run_one()) {
  }
  std::unique_lock lock(mutex_);
  became_idle_.wait(lock, [this] { return runnable_ == 0; });
}

}  // namespace shardlab
