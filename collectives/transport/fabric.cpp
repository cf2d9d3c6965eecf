#include "collectives/transport/fabric.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

#include "collectives/transport/card_tasks.h"
#include "collectives/transport/serialization.h"
#include "collectives/transport/shared_buffer_pool.h"
#include "collectives/transport/shutdown.h"
#include "collectives/transport/termination_detector.h"
#include "core/errors.h"
#include "core/host_bytes.h"

namespace shardlab {
namespace {

using Clock = std::chrono::steady_clock;

/// A process whose cards wait joins termination detection only after this long, so that ordinary waits cost no
/// messages.
constexpr std::chrono::milliseconds kIdleBeforeWave{5};

/// Appended to each message between processes.
struct Trailer {
  Channel channel;
  std::size_t bytes = 0;
  std::optional<std::size_t> pool_offset;  ///< absent if the bytes are in the payload itself
};

ReceivedMessage copy_of(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const HostBytes>(bytes.size());
  std::copy_n(bytes.data(), bytes.size(), copy->data());
  return {copy, {copy->data(), bytes.size()}};
}

ReceivedMessage message_of(Payload payload) {
  const auto kept = std::make_shared<const Payload>(std::move(payload));
  return {kept, *kept};
}

/// Neighbouring cards, which talk the most, share a process.
int process_of(int card, int cards, int processes) { return static_cast<int>(std::int64_t{card} * processes / cards); }

/// Zero means that the calling thread runs the cards itself. With one core, or one card and no other process, a second
/// thread would have nothing to overlap with.
int pool_threads(const Processes& processes, std::size_t cards) {
  const auto cores = static_cast<int>(std::lround(processes.core_share()));
  const int threads = std::min(cores, static_cast<int>(cards));
  return cores <= 1 || (processes.count() == 1 && threads == 1) ? 0 : threads;
}

}  // namespace

std::vector<int> cards_of(const Processes& processes, int cards) {
  std::vector<int> own;
  for (int card = 0; card < cards; ++card) {
    if (process_of(card, cards, processes.count()) == processes.rank()) own.push_back(card);
  }
  return own;
}

/// Routes a message to an inbox of this process, or over MPI. The thread that calls run() makes all the MPI calls.
class Fabric::Router final : public Transport {
 public:
  Router(Processes& processes, int cards)
      : cards_(cards),
        rank_(processes.rank()),
        processes_(processes.count()),
        mpi_(processes.mpi()),
        local_cards_(cards_of(processes, cards)),
        tasks_(local_cards_, pool_threads(processes, local_cards_.size()), [this] {
          if (mpi_ != nullptr) mpi_->wake();
        }) {}

  [[nodiscard]] const std::vector<int>& local_cards() const { return local_cards_; }

  void send(const Channel& channel, std::span<const std::byte> bytes) override {
    ensure(channel.to >= 0 && channel.to < cards_, "card {} sends to card {}, of {}", channel.from, channel.to, cards_);
    const int rank = process_of(channel.to, cards_, processes_);
    if (rank == rank_) return tasks_.deliver(channel, copy_of(bytes));
    const Trailer trailer{channel, bytes.size(), mpi_->buffer_pool().put(rank, bytes)};
    Payload payload;
    payload.reserve((trailer.pool_offset ? 0 : bytes.size()) + sizeof(trailer));
    if (!trailer.pool_offset) payload.assign(bytes.data(), bytes.data() + bytes.size());
    push_value(payload, trailer);
    {
      const std::lock_guard lock(outbox_mutex_);
      outbox_.emplace_back(rank, std::move(payload));
    }
    if (std::this_thread::get_id() == progress_thread_) {
      flush_outbox();
    } else {
      mpi_->wake();
    }
  }

  std::optional<ReceivedMessage> try_receive(const Channel& channel) override { return tasks_.take(channel); }

  bool run(const CardTasks::Resume& resume) {
    if (mpi_ != nullptr) return run_with_other_processes(resume);
    tasks_.start(resume);
    tasks_.finish();
    return tasks_.waiting_if_idle() == 0;
  }

 private:
  bool run_with_other_processes(const CardTasks::Resume& resume) {
    run_kind_ = mpi_->begin_run();
    counters_ = {};
    progress_thread_ = std::this_thread::get_id();
    tasks_.start(resume);
    try {
      const RunEnd end = progress_loop();
      end_run();
      flush_sends(*mpi_);
      return end == RunEnd::all_finished;
    } catch (...) {
      end_run();
      throw;
    }
  }

  void end_run() {
    tasks_.cancel();
    progress_thread_ = {};
  }

  RunEnd progress_loop() {
    TerminationDetector detector(*mpi_);
    Clock::time_point last_busy = Clock::now();
    while (true) {
      deliver_arrivals();
      const bool ran = tasks_.run_one();
      // The order matters: once no card can run, nothing more enters the outbox, so the counters are exact.
      const std::optional<int> waiting = tasks_.waiting_if_idle();
      flush_outbox();
      if (ran || !waiting) last_busy = Clock::now();
      if (waiting && (*waiting == 0 || Clock::now() - last_busy > kIdleBeforeWave)) {
        counters_.unfinished_cards = *waiting;
        detector.report_idle(counters_);
      }
      if (const RunEnd end = detector.poll(); end != RunEnd::not_yet) return end;
      if (ran && !waiting) {
        mpi_->progress();  // another card is ready for this thread
      } else {
        await_messages(*mpi_);
      }
    }
  }

  void flush_outbox() {
    std::unique_lock lock(outbox_mutex_);
    std::vector<std::pair<int, Payload>> sends = std::exchange(outbox_, {});
    lock.unlock();
    for (auto& [rank, payload] : sends) mpi_->send(rank, run_kind_, std::move(payload));
    counters_.sent += std::ssize(sends);
  }

  void deliver_arrivals() {
    for (int rank = 0; rank < processes_; ++rank) {
      while (std::optional<Payload> payload = mpi_->take(rank, run_kind_)) {
        const auto [channel, bytes, pool_offset] = pop_value<Trailer>(*payload);
        tasks_.deliver(channel, pool_offset ? mpi_->buffer_pool().view(rank, *pool_offset, bytes)
                                            : message_of(std::move(*payload)));
        ++counters_.received;
      }
    }
  }

  int cards_;
  int rank_;
  int processes_;
  MpiTransport* mpi_;
  std::vector<int> local_cards_;
  std::mutex outbox_mutex_;
  std::vector<std::pair<int, Payload>> outbox_;  ///< by destination rank
  std::thread::id progress_thread_;              ///< set during a run
  MessageKind run_kind_ = MessageKind::even_run;
  RunCounters counters_;
  CardTasks tasks_;
};

Fabric::Fabric(Processes& processes, int cards) : router_(std::make_unique<Router>(processes, cards)) {}
Fabric::~Fabric() = default;

const std::vector<int>& Fabric::local_cards() const { return router_->local_cards(); }
Transport& Fabric::transport() { return *router_; }
bool Fabric::run(const std::function<CardProgress(int card)>& resume) { return router_->run(resume); }

}  // namespace shardlab
