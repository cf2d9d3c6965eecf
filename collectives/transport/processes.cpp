#include "collectives/transport/processes.h"

#include <cstdlib>
#include <exception>

#include "collectives/transport/courier.h"
#include "collectives/transport/gathering.h"
#include "collectives/transport/last_words.h"
#include "core/errors.h"
#include "core/task_pool.h"

namespace shardlab {
namespace {

class SingleProcess final : public Processes {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int count() const override { return 1; }
  std::vector<std::string> share(const std::string& bytes) override { return {bytes}; }
  std::optional<Failure> conclude(const std::optional<Failure>& own) override { return own; }
  [[nodiscard]] double core_share() const override { return static_cast<double>(usable_cores().size()); }
  [[nodiscard]] Courier* courier() override { return nullptr; }
};

class MpiProcesses final : public Processes {
 public:
  ~MpiProcesses() override {
    if (concluded_) return;
    const bool unwinding = std::uncaught_exceptions() > 0;
    exchange_last_words(courier_, unwinding ? std::optional(Failure{1, "an exception ended it"}) : std::nullopt);
  }

  [[nodiscard]] int rank() const override { return courier_.rank(); }
  [[nodiscard]] int count() const override { return courier_.count(); }

  std::vector<std::string> share(const std::string& bytes) override {
    Gathering gathering(courier_, bytes);
    std::optional<std::vector<std::string>> by_rank;
    while (!(by_rank = gathering.try_finish())) await_messages(courier_);
    await_departures(courier_);
    return std::move(*by_rank);
  }

  std::optional<Failure> conclude(const std::optional<Failure>& own) override {
    ensure(!concluded_, "process {} concluded twice", rank());
    concluded_ = true;
    return exchange_last_words(courier_, own);
  }

  [[nodiscard]] double core_share() const override { return courier_.core_share(); }
  [[nodiscard]] Courier* courier() override { return count() > 1 ? &courier_ : nullptr; }

 private:
  Courier courier_;
  bool concluded_ = false;
};

}  // namespace

std::unique_ptr<Processes> single_process() { return std::make_unique<SingleProcess>(); }

std::optional<int> launched_rank() {
  // Set by Open MPI's mpirun, and by other launchers that speak PMIx, such as Slurm's srun.
  const char* rank = std::getenv("PMIX_RANK");
  return rank == nullptr ? std::nullopt : std::optional(std::stoi(rank));
}

std::unique_ptr<Processes> launched_processes() {
  if (!launched_rank()) return single_process();
  return std::make_unique<MpiProcesses>();
}

}  // namespace shardlab
