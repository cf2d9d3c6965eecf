#pragma once

#include <array>
#include <deque>

#include "collectives/transport/host_peers.h"

namespace shardlab {

/// Runs alternate between two kinds, because one process may start a run before another has ended the previous one.
enum class MessageKind : std::uint8_t { even_run, odd_run, all_gather, exit };

/// Initialises MPI, and finalises it when destroyed.
struct MpiSession {
  MpiSession();
  ~MpiSession();

  int rank = 0;
  int count = 0;
};

/// Carries bytes between processes over MPI point-to-point, in the order sent, and never spins in a blocking call.
/// Only wake() and buffer_pool() may be called from a thread other than the one that made it.
class MpiTransport {
 public:
  /// Longer payloads are sent in fragments, since MPI counts bytes in an int.
  static constexpr std::size_t kFragmentBytes = std::size_t{1} << 26U;

  [[nodiscard]] int rank() const { return session_.rank; }
  [[nodiscard]] int count() const { return session_.count; }
  [[nodiscard]] double core_share() const { return host_peers_.core_share(); }
  SharedBufferPool& buffer_pool() { return host_peers_.buffer_pool(); }

  /// The kind of message for the run that all processes now start.
  MessageKind begin_run() { return runs_++ % 2 == 0 ? MessageKind::even_run : MessageKind::odd_run; }

  void send(int rank, MessageKind kind, Payload payload);
  [[nodiscard]] bool sending() const;

  /// Advances sends and receives. True if any started or completed.
  bool progress();

  /// The oldest message that progress() has received from that rank, or null.
  [[nodiscard]] const Payload* peek(int rank, MessageKind kind) const;
  std::optional<Payload> take(int rank, MessageKind kind);

  /// If nothing progressed, sleeps until something may, wake() is called, or a few milliseconds have passed.
  void progress_or_sleep();
  void wake() { host_peers_.notify(rank()); }

 private:
  static constexpr int kMessageKinds = static_cast<int>(MessageKind::exit) + 1;
  /// The MPI tag of every fragment but a payload's last, whose tag is the message's kind.
  static constexpr int kMoreFollows = kMessageKinds;
  static constexpr std::chrono::microseconds kMinBackoff{50};
  static constexpr std::chrono::microseconds kMaxBackoff{2000};

  struct Fragment {
    int tag = 0;
    Payload bytes;
    open_mpi::Handle request = nullptr;

    bool complete();
  };

  struct Peer {
    std::deque<Fragment> sends;
    std::deque<Fragment> receives;
    Payload partial;  ///< the fragments of a payload that is not yet whole
    std::array<std::deque<Payload>, kMessageKinds> arrived;

    /// Removes the sends and receives that have completed. True if there were any.
    bool retire();
  };

  void send_fragment(int rank, int tag, Payload bytes);
  bool start_receive();

  MpiSession session_;
  HostPeers host_peers_{session_.rank, session_.count};
  std::vector<Peer> peers_ = std::vector<Peer>(session_.count);
  std::uint64_t runs_ = 0;
  std::chrono::microseconds backoff_ = kMinBackoff;
};

}  // namespace shardlab
