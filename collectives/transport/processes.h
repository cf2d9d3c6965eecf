#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace shardlab {

class MpiTransport;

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

/// The host processes that the cards are distributed over. Use it only from the thread that made it.
class Processes {
 public:
  /// `mpi` is null for a process that mpirun did not start.
  explicit Processes(std::unique_ptr<MpiTransport> mpi);
  ~Processes();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int count() const;

  /// An all-gather of the emulator's own data, by rank. Its traffic is no part of the emulated job.
  std::vector<std::string> share(const std::string& bytes);

  /// Ends this process's part, at any time, with its failure if it had one. Waits for every other process to do the
  /// same, and returns the failure of the lowest rank that had one.
  std::optional<Failure> conclude(const std::optional<Failure>& own);

  /// The cores that this process may use, each divided by the processes that share it.
  [[nodiscard]] double core_share() const;

  /// Null if there is only one process.
  [[nodiscard]] MpiTransport* mpi();

 private:
  std::unique_ptr<MpiTransport> mpi_;
  bool concluded_ = false;
};

/// This process alone. Starts no MPI.
std::unique_ptr<Processes> single_process();

/// The rank that mpirun gave this process, if it started it. Starts no MPI.
std::optional<int> launched_rank();

/// The processes that mpirun started, or this one alone if it did not. MPI ends when the result is destroyed.
/// Throws std::runtime_error if Open MPI is missing, or the launcher is another MPI's.
std::unique_ptr<Processes> launched_processes();

}  // namespace shardlab
