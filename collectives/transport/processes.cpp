#include "collectives/transport/processes.h"

#include <cstdlib>
#include <exception>

#include "collectives/transport/mpi_transport.h"
#include "collectives/transport/process_all_gather.h"
#include "collectives/transport/shutdown.h"
#include "core/errors.h"
#include "core/task_pool.h"

namespace shardlab {

Processes::Processes(std::unique_ptr<MpiTransport> mpi) : mpi_(std::move(mpi)) {}

Processes::~Processes() {
  if (!mpi_ || concluded_) return;
  const bool unwinding = std::uncaught_exceptions() > 0;
  exchange_exit_messages(*mpi_, unwinding ? std::optional(Failure{1, "an exception ended it"}) : std::nullopt);
}

int Processes::rank() const { return mpi_ ? mpi_->rank() : 0; }
int Processes::count() const { return mpi_ ? mpi_->count() : 1; }
double Processes::core_share() const { return mpi_ ? mpi_->core_share() : static_cast<double>(usable_cores().size()); }
MpiTransport* Processes::mpi() { return count() > 1 ? mpi_.get() : nullptr; }

std::vector<std::string> Processes::share(const std::string& bytes) {
  if (!mpi_) return {bytes};
  ProcessAllGather all_gather(*mpi_, bytes);
  std::optional<std::vector<std::string>> by_rank;
  while (!(by_rank = all_gather.try_finish())) await_messages(*mpi_);
  flush_sends(*mpi_);
  return std::move(*by_rank);
}

std::optional<Failure> Processes::conclude(const std::optional<Failure>& own) {
  if (!mpi_) return own;
  ensure(!concluded_, "process {} concluded twice", rank());
  concluded_ = true;
  return exchange_exit_messages(*mpi_, own);
}

std::unique_ptr<Processes> single_process() { return std::make_unique<Processes>(nullptr); }

std::optional<int> launched_rank() {
  // Set by Open MPI's mpirun, and by other launchers that speak PMIx, such as Slurm's srun.
  const char* rank = std::getenv("PMIX_RANK");
  if (rank == nullptr) rank = std::getenv("PMI_RANK");  // MPICH's, so that only its first process answers
  return rank == nullptr ? std::nullopt : std::optional(std::stoi(rank));
}

std::unique_ptr<Processes> launched_processes() {
  if (std::getenv("PMIX_RANK") != nullptr) return std::make_unique<Processes>(std::make_unique<MpiTransport>());
  if (const char* count = std::getenv("PMI_SIZE"); count != nullptr && std::string_view(count) != "1") {
    throw std::runtime_error(
        "this launcher speaks PMI, as MPICH's does, so each process would train the whole job alone. Use Open MPI's "
        "mpirun or `srun --mpi=pmix`, or leave the launcher out: one process gives the same results");
  }
  return single_process();
}

}  // namespace shardlab
