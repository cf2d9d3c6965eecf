#include "collectives/transport/fabric.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

#include "collectives/transport/card_tasks.h"
#include "collectives/transport/last_words.h"
#include "collectives/transport/packing.h"
#include "collectives/transport/quiescence.h"
#include "collectives/transport/shelves.h"
#include "core/errors.h"
#include "core/host_bytes.h"

namespace shardlab {
namespace {

using Clock = std::chrono::steady_clock;

/// A process whose cards wait joins a wave only after this long, so that ordinary waits cost no messages.
constexpr std::chrono::milliseconds kPatience{5};

/// Ends each message between processes.
struct Envelope {
  Channel channel;
  std::size_t bytes = 0;
  std::optional<std::size_t> shelf_place;  ///< none where the bytes come before the envelope
};

Parcel copy_of(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const HostBytes>(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), copy->data());
  return {copy, {copy->data(), bytes.size()}};
}

Parcel parcel_of(Payload payload) {
  const auto kept = std::make_shared<const Payload>(std::move(payload));
  return {kept, *kept};
}

/// Neighbouring cards, which talk the most, share a process.
int process_of(int card, int cards, int processes) { return static_cast<int>(std::int64_t{card} * processes / cards); }

std::vector<int> cards_of(const Processes& processes, int cards) {
  std::vector<int> own;
  for (int card = 0; card < cards; ++card) {
    if (process_of(card, cards, processes.count()) == processes.rank()) own.push_back(card);
  }
  return own;
}

/// None where the calling thread had better run the cards itself: handing over to another thread costs more than it
/// gains when there is a single core, and nothing to overlap it with.
int pool_threads(const Processes& processes, std::size_t cards) {
  const auto cores = static_cast<int>(std::lround(processes.core_share()));
  const int threads = std::min(cores, static_cast<int>(cards));
  return cores <= 1 || (processes.count() == 1 && threads == 1) ? 0 : threads;
}

}  // namespace

/// Hands a message to a mailbox of this process, or to the courier. The thread that calls run() drives the courier.
class Fabric::Router final : public Transport {
 public:
  Router(Processes& processes, int cards)
      : cards_(cards),
        rank_(processes.rank()),
        processes_(processes.count()),
        courier_(processes.courier()),
        local_cards_(cards_of(processes, cards)),
        tasks_(local_cards_, pool_threads(processes, local_cards_.size()), [this] {
          if (courier_ != nullptr) courier_->wake();
        }) {}

  [[nodiscard]] const std::vector<int>& local_cards() const { return local_cards_; }

  void send(const Channel& channel, std::span<const std::byte> bytes) override {
    ensure(channel.to >= 0 && channel.to < cards_, "card {} sends to card {}, of {}", channel.from, channel.to, cards_);
    const int rank = process_of(channel.to, cards_, processes_);
    if (rank == rank_) return tasks_.deliver(channel, copy_of(bytes));
    const Envelope envelope{channel, bytes.size(), courier_->shelves().put(rank, bytes)};
    Payload payload;
    payload.reserve((envelope.shelf_place ? 0 : bytes.size()) + sizeof(envelope));
    if (!envelope.shelf_place) payload.assign(bytes.data(), bytes.data() + bytes.size());
    push_value(payload, envelope);
    {
      const std::lock_guard lock(outbox_mutex_);
      outbox_.emplace_back(rank, std::move(payload));
    }
    if (std::this_thread::get_id() == driver_) {
      empty_outbox();
    } else {
      courier_->wake();
    }
  }

  std::optional<Parcel> try_receive(const Channel& channel) override { return tasks_.take(channel); }

  bool run(const CardTasks::Resume& resume) {
    if (courier_ != nullptr) return run_with_other_processes(resume);
    tasks_.start(resume);
    tasks_.finish();
    return tasks_.waiting_if_idle() == 0;
  }

 private:
  bool run_with_other_processes(const CardTasks::Resume& resume) {
    lane_ = courier_->begin_run();
    tally_ = {};
    driver_ = std::this_thread::get_id();
    tasks_.start(resume);
    try {
      const RunEnd end = drive();
      stop_driving();
      await_departures(*courier_);
      return end == RunEnd::all_finished;
    } catch (...) {
      stop_driving();
      throw;
    }
  }

  void stop_driving() {
    tasks_.cancel();
    driver_ = {};
  }

  RunEnd drive() {
    Quiescence quiescence(*courier_);
    Clock::time_point last_busy = Clock::now();
    while (true) {
      deliver_arrivals();
      const bool ran = tasks_.run_one();
      // In this order: once no card can run, nothing more enters the outbox, and the tally is exact.
      const std::optional<int> waiting = tasks_.waiting_if_idle();
      empty_outbox();
      if (ran || !waiting) last_busy = Clock::now();
      if (waiting && (*waiting == 0 || Clock::now() - last_busy > kPatience)) {
        tally_.unfinished_cards = *waiting;
        quiescence.report_idle(tally_);
      }
      if (const RunEnd end = quiescence.poll(); end != RunEnd::not_yet) return end;
      if (ran && !waiting) {
        courier_->progress();  // another card is ready for this thread
      } else {
        await_messages(*courier_);
      }
    }
  }

  void empty_outbox() {
    std::unique_lock lock(outbox_mutex_);
    std::vector<std::pair<int, Payload>> leaving = std::exchange(outbox_, {});
    lock.unlock();
    for (auto& [rank, payload] : leaving) courier_->send(rank, lane_, std::move(payload));
    tally_.sent += std::ssize(leaving);
  }

  void deliver_arrivals() {
    for (int rank = 0; rank < processes_; ++rank) {
      while (std::optional<Payload> payload = courier_->take(rank, lane_)) {
        const auto [channel, bytes, shelf_place] = pop_value<Envelope>(*payload);
        tasks_.deliver(channel, shelf_place ? courier_->shelves().collect(rank, *shelf_place, bytes)
                                            : parcel_of(std::move(*payload)));
        ++tally_.received;
      }
    }
  }

  int cards_;
  int rank_;
  int processes_;
  Courier* courier_;
  std::vector<int> local_cards_;
  std::mutex outbox_mutex_;
  std::vector<std::pair<int, Payload>> outbox_;  ///< by destination rank
  std::thread::id driver_;                       ///< set during a run
  Lane lane_ = Lane::even_run;
  Tally tally_;
  CardTasks tasks_;
};

Fabric::Fabric(Processes& processes, int cards) : router_(std::make_unique<Router>(processes, cards)) {}
Fabric::~Fabric() = default;

const std::vector<int>& Fabric::local_cards() const { return router_->local_cards(); }
Transport& Fabric::transport() { return *router_; }
bool Fabric::run(const std::function<CardProgress(int card)>& resume) { return router_->run(resume); }

}  // namespace shardlab
