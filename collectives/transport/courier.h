#pragma once

#include <memory>

#include "collectives/transport/transport.h"

namespace shardlab {

class Shelves;

/// Kinds of message between processes. Runs alternate, as one process may start a run before another has ended the
/// last.
enum class Lane : std::uint8_t { even_run, odd_run, gathering, last_word };

/// Carries bytes between processes over MPI point-to-point, in the order sent, and never spins in a blocking call.
/// MPI lives as long as it does. Only wake() and shelves() may be called from a thread other than the one that made it.
class Courier {
 public:
  /// Longer payloads travel in pieces, since MPI counts bytes in an int.
  static constexpr std::size_t kPieceBytes = std::size_t{1} << 26U;

  Courier();
  ~Courier();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int count() const;
  [[nodiscard]] double core_share() const;

  Shelves& shelves();

  /// The lane of the run that all processes now start.
  Lane begin_run();

  void send(int rank, Lane lane, Payload payload);
  [[nodiscard]] bool sending() const;

  /// Moves messages along. True if any arrived or left.
  bool progress();

  /// The oldest message that progress() has brought from that rank, or null.
  [[nodiscard]] const Payload* peek(int rank, Lane lane) const;
  std::optional<Payload> take(int rank, Lane lane);

  /// Until progress() may have something to do, wake() is called, or a few milliseconds have passed.
  void sleep();
  void wake();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardlab
