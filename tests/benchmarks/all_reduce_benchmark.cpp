// Sets our all-reduce between processes beside MPI_Allreduce. Run it under mpirun. Every figure is a host measurement.
#include <mpi.h>

#include <algorithm>
#include <numeric>

#include "collectives/cost/communicator.h"
#include "collectives/transport/exchange.h"
#include "collectives/transport/fabric.h"
#include "core/errors.h"
#include "core/units.h"
#include "scenario/files/card_file.h"

namespace shardlab {
namespace {

constexpr int kRounds = 9;
constexpr int64_t kBytesPerSample = 256 * kMiB;

/// Of the slowest process. `reduce` sums the values in place, as often as it is told.
template <typename Reduce>
double seconds_each(Processes& processes, std::vector<float>& values, Reduce reduce) {
  std::ranges::fill(values, static_cast<float>(processes.rank()));
  reduce(1);
  const auto sum = static_cast<float>(processes.count() * (processes.count() - 1)) / 2;
  ensure(std::ranges::count(values, sum) == std::ssize(values), "the sum is wrong");
  std::ranges::fill(values, 0.0F);
  const int64_t repeats = ceil_div(kBytesPerSample, 4 * std::ssize(values) * processes.count());
  processes.share("");
  const double start = MPI_Wtime();
  reduce(repeats);
  double seconds = (MPI_Wtime() - start) / static_cast<double>(repeats);
  processes.share("");
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

void compare(Processes& processes, int64_t bytes) {
  const int cards = processes.count();
  const Topology topology({.card = load_card("ascend-910b3"), .cards = cards, .cards_per_node = 8});
  std::vector<int> group(cards);
  std::iota(group.begin(), group.end(), 0);
  std::vector<float> values(bytes / 4);
  const Rounds rounds =
      Communicator(topology, {group}).rounds({CollectiveKind::all_reduce, std::ssize(values)}, processes.rank());
  Fabric fabric(processes, cards);
  Endpoint endpoint{processes.rank(), &fabric.transport(), &topology};

  const auto ours = [&](int64_t repeats) {
    std::optional<Exchange> exchange;
    fabric.run([&](int) {
      for (; repeats > 0; --repeats, exchange.reset()) {
        if (!exchange) exchange.emplace(endpoint, rounds, 0, reinterpret_cast<std::byte*>(values.data()), DType::fp32);
        if (!exchange->advance()) return CardProgress::waiting;
      }
      return CardProgress::finished;
    });
  };
  const auto theirs = [&](int64_t repeats) {
    for (; repeats > 0; --repeats) {
      MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    }
  };
  double our_s = 1e9;
  double their_s = 1e9;
  for (int round = 0; round < kRounds; ++round) {
    our_s = std::min(our_s, seconds_each(processes, values, ours));
    their_s = std::min(their_s, seconds_each(processes, values, theirs));
  }
  if (processes.rank() > 0) return;
  fmt::print("{} ranks, {:>10}: {:7.2f} ms, {:.2f} times MPI_Allreduce's speed\n", cards, format_bytes(bytes),
             1e3 * our_s, their_s / our_s);
}

}  // namespace
}  // namespace shardlab

int main() {
  using namespace shardlab;
  const std::unique_ptr<Processes> processes = launched_processes();
  ensure(processes->count() > 1, "run it under mpirun, with two ranks or more");
  for (const int64_t mebibytes : {4, 16, 64, 256}) compare(*processes, mebibytes * kMiB);
}
