#include "app/report/text/sections.h"

#include <fmt/format.h>

#include "core/units.h"

namespace shardlab::report {
namespace {

constexpr std::size_t kHoldersShown = 8;

std::string holders_text(const OutOfMemory& failure) {
  if (failure.holders.empty()) return "";
  const auto row = [&](int64_t bytes, const std::string& owner, const std::string& what) {
    const double share = static_cast<double>(bytes) / static_cast<double>(failure.allocated_bytes);
    return Row{format_bytes(bytes), whole_percent(share), owner, what};
  };
  std::vector<Row> rows;
  int64_t other_bytes = failure.allocated_bytes;
  for (const MemoryHolder& holder : failure.holders) {
    if (rows.size() == kHoldersShown) {
      rows.push_back(row(other_bytes, "", "everything else"));
      break;
    }
    rows.push_back(row(holder.bytes, holder.owner,
                       holder.count == 1 ? holder.tensor : fmt::format("{} x {}", holder.count, holder.tensor)));
    other_bytes -= holder.bytes;
  }
  return fmt::format("\nWhat fills {}:\n", failure.on_host ? "that rank's share" : "the card") + table(rows, "rrll");
}

std::vector<Row> amounts(const OutOfMemory& failure) {
  std::vector<Row> rows = {{"requested", format_bytes(failure.requested_bytes)},
                           {"allocated", format_bytes(failure.allocated_bytes), "in live tensors"}};
  if (!failure.on_host)
    rows.push_back({"reserved", format_bytes(failure.reserved_bytes), "by the allocator, those included"});
  rows.push_back(
      {"capacity", format_bytes(failure.capacity_bytes),
       failure.on_host ? "one rank's even share of cluster.host_memory" : "left by the runtime and the communicators"});
  return rows;
}

}  // namespace

std::string set_option(const std::string& setting) {
  const bool shell_would_read = setting.find_first_of(" []{}*") != std::string::npos;
  return fmt::format("--set {0}{1}{0}", shell_would_read ? "'" : "", setting);
}

std::string memory_failure_text(const OutOfMemory& failure) {
  const std::string when = failure.step == 0 ? "while the training state is set up, so the job dies before step 1"
                                             : fmt::format("in step {}", failure.step);
  return fmt::format("Out of emulated {} card {} {}:\n  op         {}\n  tensor     {}\n",
                     failure.on_host ? "host memory beside" : "HBM on", failure.card, when, failure.op,
                     failure.tensor) +
         table(amounts(failure), "lrl") + holders_text(failure);
}

std::string remedies_text(const OutOfMemory& failure) {
  if (failure.remedies.empty()) {
    return fmt::format("\nNone of the changes tried fits. Use {} or a smaller model.\n",
                       failure.on_host     ? "more nodes, more host memory (cluster.host_memory)"
                       : failure.step == 0 ? "more cards"
                                           : "more cards, a shorter sequence");
  }
  std::string text;
  for (const bool changes_values : {false, true}) {
    std::vector<Row> rows = {{"step time", "peak HBM", "add to the command"}};
    for (const Remedy& remedy : failure.remedies) {
      if (remedy.changes_values != changes_values) continue;
      rows.push_back({format_seconds(remedy.step_s), format_bytes(remedy.peak_reserved_bytes),
                      fmt::to_string(fmt::join(mapped(remedy.settings, set_option), " "))});
    }
    if (rows.size() == 1) continue;
    text += changes_values ? "\nThis fits on the same cards, and changes the loss a little:\n"
                           : "\nChanges that were checked and fit, fastest first:\n";
    text += table(rows, "rrl");
  }
  return text;
}

std::string out_of_memory_text(const OutOfMemory& failure) {
  return memory_failure_text(failure) + remedies_text(failure);
}

}  // namespace shardlab::report
