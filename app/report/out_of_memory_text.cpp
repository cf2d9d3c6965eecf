#include "app/report/out_of_memory_text.h"

#include <fmt/core.h>

#include "app/report/layout.h"
#include "core/units.h"

namespace shardlab::report {
namespace {

constexpr std::size_t kHoldersShown = 8;

std::string holders_text(const OutOfMemory& failure) {
  if (failure.holders.empty()) return "";
  const auto row = [&](int64_t bytes, const std::string& owner, const std::string& what) {
    const double share = static_cast<double>(bytes) / static_cast<double>(failure.allocated_bytes);
    return Row{format_bytes(bytes), fmt::format("{:.0f}%", 100 * share), owner, what};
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
  return "\nWhat fills the card:\n" + table(rows, "rrll");
}

std::string flags_of(const Remedy& remedy) {
  std::string flags;
  for (const std::string& setting : remedy.settings) {
    const bool shell_would_read = setting.find_first_of(" []{}*") != std::string::npos;
    flags += fmt::format("{0}--set {1}{2}{1}", flags.empty() ? "" : " ", shell_would_read ? "'" : "", setting);
  }
  return flags;
}

std::string remedies_text(const std::vector<Remedy>& remedies) {
  if (remedies.empty())
    return "\nNone of the changes tried fits. Use more cards, a shorter sequence or a smaller model.\n";
  std::vector<Row> rows = {{"step time", "peak HBM", "add to the command"}};
  for (const Remedy& remedy : remedies) {
    rows.push_back({format_seconds(remedy.step_s), format_bytes(remedy.peak_reserved_bytes), flags_of(remedy)});
  }
  return "\nChanges that were checked and fit, fastest first:\n" + table(rows, "rrl");
}

}  // namespace

std::string memory_failure_text(const OutOfMemory& failure) {
  const std::string when =
      failure.step == 0 ? "while the training state is set up" : fmt::format("in step {}", failure.step);
  return fmt::format("Out of emulated HBM on card {} {}:\n  op         {}\n  tensor     {}\n", failure.card, when,
                     failure.op, failure.tensor) +
         table({{"requested", format_bytes(failure.requested_bytes)},
                {"allocated", format_bytes(failure.allocated_bytes), "in live tensors"},
                {"reserved", format_bytes(failure.reserved_bytes), "by the allocator, those included"},
                {"capacity", format_bytes(failure.capacity_bytes), "left by the runtime and the communicators"}},
               "lrl") +
         holders_text(failure);
}

std::string out_of_memory_text(const OutOfMemory& failure) {
  return memory_failure_text(failure) + remedies_text(failure.remedies);
}

}  // namespace shardlab::report
