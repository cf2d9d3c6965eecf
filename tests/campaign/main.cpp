// The fault campaign. scripts/campaign.sh runs it, and docs/tasks/recovery.md says what it holds runs to.
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>

#include "io/durable_file.h"
#include "tests/campaign/checks.h"

namespace shardlab::campaign {
namespace {

constexpr const char* kUsage =
    "usage: campaign runs|storage FIRST[-LAST] [--stop-at-first]\n"
    "       campaign job FIRST[-LAST]    prints each seed's settings, with tabs between them\n";

/// Only to end a hang.
constexpr unsigned kSecondsPerRuns = 600;
constexpr unsigned kSecondsPerSweep = 7200;
/// So many seeds must have met every fault and every policy.
constexpr std::uint64_t kSeedsThatCoverAll = 2000;

struct Seeds {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
};

std::optional<Seeds> seeds_in(std::string_view text) {
  Seeds seeds;
  const char* const end = text.data() + text.size();
  std::from_chars_result read = std::from_chars(text.data(), end, seeds.first);
  seeds.last = seeds.first;
  if (read.ec == std::errc() && read.ptr != end && *read.ptr == '-')
    read = std::from_chars(read.ptr + 1, end, seeds.last);
  return read.ec == std::errc() && read.ptr == end && seeds.first <= seeds.last ? std::optional(seeds) : std::nullopt;
}

/// Made before each seed, since a signal's handler can format nothing.
std::string fatal_message;

void report_fatal_signal(int number) {
  std::ignore = ::write(STDOUT_FILENO, fatal_message.data(), fatal_message.size());
  std::signal(number, SIG_DFL);
  std::raise(number);
}

/// True if the seed passes.
bool check_seed(Bench& bench, std::string_view part, std::uint64_t seed) {
  const std::string again = fmt::format("  again: scripts/campaign.sh {} {} {}\n", part, seed, bench.processes.count());
  fatal_message = fmt::format("seed {} FAILED: it crashed or hung\n{}", seed, again);
  alarm(part == "runs" ? kSecondsPerRuns : kSecondsPerSweep);
  bench.on_rank_zero([&] {
    std::filesystem::remove_all(bench.scratch);
    std::filesystem::create_directories(bench.scratch);
  });
  try {
    (part == "runs" ? check_runs : check_storage)(bench, seed);
    return true;
  } catch (const std::exception& violation) {
    if (bench.processes.rank() != 0) return false;
    fmt::print("seed {} FAILED: {}\n{}", seed, violation.what(), again);
    const Settings job = part == "runs" ? draw_job(seed).all() : storage_job(seed);
    fmt::print("  the job: shardlab run --set '{}'\n", fmt::join(job, "' --set '"));
    std::fflush(stdout);
    return false;
  }
}

int run_campaign(std::string_view part, Seeds seeds, bool stops_at_first) {
  const std::unique_ptr<Processes> processes = launched_processes();
  for (const int number : {SIGALRM, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV}) std::signal(number, report_fatal_signal);
  const auto temporary = std::filesystem::canonical(std::filesystem::temp_directory_path());
  Bench bench{*processes, processes->share(checkpoint::unique_path(temporary, "shardlab-campaign-")).front()};
  std::uint64_t tried = 0;
  int failures = 0;
  for (; tried <= seeds.last - seeds.first && !(stops_at_first && failures > 0); ++tried) {
    failures += check_seed(bench, part, seeds.first + tried) ? 0 : 1;
  }
  bench.on_rank_zero([&] { std::filesystem::remove_all(bench.scratch); });
  if (processes->rank() != 0) return 0;
  bool has_gaps = bench.tally.empty();
  for (const auto& [name, count] : bench.tally) {
    fmt::print("{:8}  {}\n", count, name);
    has_gaps |= count == 0 && tried >= kSeedsThatCoverAll;
  }
  if (has_gaps && failures == 0) fmt::print("FAILED: these seeds leave something untried\n");
  fmt::print("{} of {} seeds failed, on {} ranks\n", failures, tried, processes->count());
  return failures > 0 || has_gaps ? 1 : 0;
}

}  // namespace
}  // namespace shardlab::campaign

int main(int count, char** words) {
  using namespace shardlab::campaign;
  const std::vector<std::string_view> arguments(words + 1, words + count);
  const bool stops_at_first = arguments.size() == 3 && arguments[2] == "--stop-at-first";
  const std::optional<Seeds> seeds = arguments.size() == 2 || stops_at_first ? seeds_in(arguments[1]) : std::nullopt;
  if (seeds && (arguments[0] == "runs" || arguments[0] == "storage"))
    return run_campaign(arguments[0], *seeds, stops_at_first);
  if (!seeds || arguments[0] != "job" || stops_at_first) {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }
  for (std::uint64_t seed = seeds->first; seed <= seeds->last; ++seed)
    fmt::print("{}\n", fmt::join(draw_job(seed).all(), "\t"));
}
