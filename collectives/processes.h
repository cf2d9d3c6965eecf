#pragma once

#include <memory>
#include <string>
#include <vector>

namespace shardlab {

/// The host processes that the cards are dealt over.
class Processes {
 public:
  virtual ~Processes() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int count() const = 0;

  /// Every process's bytes, by rank. All call it together. It is the emulator's own traffic, not the emulated job's.
  virtual std::vector<std::string> share(const std::string& bytes) = 0;

  /// Ends every process with this exit status.
  [[noreturn]] virtual void abort(int status) = 0;
};

/// This process alone. Starts no MPI.
std::unique_ptr<Processes> single_process();

/// The processes that mpirun started, or this one alone if it did not. MPI ends when the result is destroyed.
std::unique_ptr<Processes> launched_processes();

}  // namespace shardlab
