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

void CardTasks::deliver(const Channel& channel, Parcel parcel) {
  const std::lock_guard lock(mutex_);
  Card& card = local_card(channel.to);
  card.mail[{channel.from, channel.tag}].push_back(std::move(parcel));
  if (card.state == State::runnable) card.state = State::runnable_with_news;
  if (card.state == State::waiting && resume_ != nullptr) schedule(channel.to);
}

std::optional<Parcel> CardTasks::take(const Channel& channel) {
  const std::lock_guard lock(mutex_);
  auto& mail = local_card(channel.to).mail;
  const auto queue = mail.find({channel.from, channel.tag});
  if (queue == mail.end()) return std::nullopt;
  Parcel parcel = std::move(queue->second.front());
  queue->second.pop_front();
  if (queue->second.empty()) mail.erase(queue);
  return parcel;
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
  pool_.post([this, card] { take_turn(card); });
}

void CardTasks::take_turn(int card) {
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
  } else if (state == State::runnable_with_news) {
    schedule(card);  // it may have looked just before the message came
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
