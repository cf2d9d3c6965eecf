#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace shardlab {

class Courier;

/// Why a process cannot go on.
struct Failure {
  int exit_status = 1;
  std::string message;
};

/// Thrown where a process would wait for the others after one has concluded with a failure.
class StoppedByPeer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The host processes that the cards are dealt over. Use it only from the thread that made it.
class Processes {
 public:
  virtual ~Processes() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int count() const = 0;

  /// Every process's bytes, by rank. All call it together. It is the emulator's own traffic, not the emulated job's.
  virtual std::vector<std::string> share(const std::string& bytes) = 0;

  /// A process's last word, which it may give at any time. Waits for that of every other, and returns the failure of
  /// the lowest rank that had one.
  virtual std::optional<Failure> conclude(const std::optional<Failure>& own) = 0;

  /// The cores that this process may use, each divided by the processes that share it.
  [[nodiscard]] virtual double core_share() const = 0;

  /// Null for a process that is alone.
  [[nodiscard]] virtual Courier* courier() = 0;
};

/// This process alone. Starts no MPI.
std::unique_ptr<Processes> single_process();

/// The rank that mpirun gave this process, if it started it. Starts no MPI.
std::optional<int> launched_rank();

/// The processes that mpirun started, or this one alone if it did not. MPI ends when the result is destroyed.
std::unique_ptr<Processes> launched_processes();

}  // namespace shardlab
