#include <fmt/core.h>

#include "app/report/text/sections.h"

namespace shardlab::report {

std::string collective_text(const Cluster& cluster, const microbench::Sweep& sweep,
                            const std::vector<microbench::CollectiveRow>& sizes) {
  std::string text = fmt::format("{} of {} on {}", sweep.name, name_of(sweep.dtype), cluster_text(cluster));
  for (const std::string& note : sweep.notes) text += labelled("note", {note});

  const bool checked = !sizes.empty() && sizes.front().wrong_elements.has_value();
  std::vector<Row> rows = {{"size (B)", "count", "time (us)", "algbw (GB/s)", "busbw (GB/s)", "algorithm", "limited by",
                            checked ? "check" : ""}};
  for (const microbench::CollectiveRow& row : sizes) {
    rows.push_back({std::to_string(row.bytes), std::to_string(row.elements), fmt::format("{:.2f}", row.time_s * 1e6),
                    fmt::format("{:.2f}", row.algorithm_bytes_per_s / 1e9),
                    fmt::format("{:.2f}", row.bus_bytes_per_s / 1e9), row.algorithm, row.limiting_link});
    if (!row.wrong_elements) continue;
    rows.back().push_back(*row.wrong_elements == 0 ? "success" : fmt::format("failed, {} wrong", *row.wrong_elements));
  }
  text += checked ? "\nEmulated times. The check really moved the data, on this host:\n" : "\nEmulated times:\n";
  return text + table(rows, "rrrrrlll");
}

}  // namespace shardlab::report
