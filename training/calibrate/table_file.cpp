// A CSV of GEMM rates or of collective times.
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/tokenizer.hpp>
#include <map>

#include "core/errors.h"
#include "core/shipped.h"
#include "core/units.h"
#include "training/calibrate/config_file.h"
#include "training/calibrate/readers.h"

namespace shardlab::calibrate {
namespace {

// A smaller product takes little more than its launch, and says nothing of the matrix units.
constexpr double kFewestGemmFlops = 10e9;

/// A spreadsheet's depends on its locale.
std::string separator_of(const std::string& heading) {
  const std::size_t first = heading.find_first_of(",;\t");
  return first == std::string::npos ? "," : heading.substr(first, 1);
}

Names cells_of(const std::string& line, const std::string& separator) {
  const boost::tokenizer<boost::escaped_list_separator<char>> cells(line, {"", separator, "\""});
  Names trimmed;
  for (const std::string& cell : cells) trimmed.push_back(boost::trim_copy(cell));
  return trimmed;
}

struct TableRow {
  const TextFile& file;
  std::size_t index;
  const Names& columns;
  Names cells;

  /// Empty if the table has no such column.
  Value operator[](const std::string& column) const {
    const std::size_t at = std::ranges::find(columns, column) - columns.begin();
    return file.value(index, column, at < columns.size() ? cells[at] : "");
  }

  [[nodiscard]] Measurement benchmark(const std::string& kind, Names settings, const Names& overrides) const {
    if (const std::string card = (*this)["card"].scalar; !card.empty()) {
      std::error_code error;
      const std::string source = source_of("cards", card, file.path.parent_path());
      if (!find_shipped("cards", source) && !std::filesystem::exists(source, error)) {
        (*this)["card"].reject("there is no such file, nor a preset in `shardlab list cards`");
      }
      settings.push_back(setting_of("cluster.card", source));
    }
    settings.insert(settings.end(), overrides.begin(), overrides.end());
    Measurement row = benchmark_on(settings);
    row.id = file.place(index);
    row.suite = kind + " " + row.machine.cluster.card.name;
    return row;
  }
};

/// Each returns why it set the row aside, if it did.
const char* read_gemm(const TableRow& cells, Reading& reading) {
  constexpr int64_t kLongestSide = 1 << 24;
  GemmWork work{.m = cells["m"].integer(1, kLongestSide),
                .n = cells["n"].integer(1, kLongestSide),
                .k = cells["k"].integer(1, kLongestSide),
                .dtype = static_cast<DType>(cells["dtype"].choice({"fp32", "bf16", "fp16"}))};
  work.hbm_bytes = (work.m * work.k + work.k * work.n + work.m * work.n) * element_bytes(work.dtype);
  const double flops = 2.0 * static_cast<double>(work.m * work.n) * static_cast<double>(work.k);
  if (flops <= kFewestGemmFlops) return "of 10 GFLOP or less";
  reading.add(cells.file.place(cells.index), [&] {
    Measurement row = cells.benchmark("gemm", {}, reading.overrides);
    row.work = work;
    row.seconds = flops / (cells["tflops"].number(1e-3, 1e5) * 1e12);
    return row;
  });
  return nullptr;
}

const char* read_collective(const TableRow& cells, Reading& reading) {
  const Value op = cells["op"];
  if (op.scalar.starts_with("p2p")) return "that are plain copies and not collectives";
  const std::optional<CollectiveKind> kind = collective_named(op.scalar);
  if (!kind) op.reject("expected all_reduce, reduce_scatter, all_gather, all_to_all, broadcast or send_recv");
  const int64_t cards = cells["cards"].integer(2, 1 << 20);
  const int64_t nodes = cells["nodes"].integer(1, cards);
  if (cards % nodes != 0) cells["nodes"].reject(fmt::format("{} cards do not divide over so many nodes", cards));
  Names settings = {fmt::format("cluster.cards={}", cards)};
  if (nodes > 1) {
    const Value rate = cells["nic_gbps_per_node"];
    if (rate.scalar.empty()) return "across nodes with no nic_gbps_per_node";
    settings.push_back(fmt::format("cluster.network_per_node={} Gb/s", rate.number(1e-3, 1e6)));
  }
  settings.push_back(fmt::format("cluster.cards_per_node={}", cards / nodes));
  reading.add(cells.file.place(cells.index), [&] {
    Measurement row = cells.benchmark("collectives", settings, reading.overrides);
    row.work = collective_of(*kind, cells["bytes"].integer(1, 1024 * kGiB), row.machine.cluster.cards);
    row.seconds = cells["time_us"].number(1e-3, 1e10) * 1e-6;
    return row;
  });
  return nullptr;
}

}  // namespace

void read_table(const TextFile& file, Reading& reading) {
  const std::string separator = separator_of(file.lines.front());
  const Names columns = cells_of(boost::to_lower_copy(file.lines.front()), separator);
  const auto has_all = [&](const Names& wanted) {
    return std::ranges::all_of(wanted, [&](const std::string& name) { return std::ranges::count(columns, name) == 1; });
  };
  const bool of_gemms = has_all({"dtype", "m", "n", "k", "tflops"});
  if (of_gemms == has_all({"cards", "nodes", "op", "bytes", "time_us"})) {
    refuse(
        "{}: the first line must name the columns: card,dtype,m,n,k,tflops or "
        "card,cards,nodes,nic_gbps_per_node,op,bytes,time_us",
        file.place(0));
  }
  std::map<std::string, int> set_aside;
  for (std::size_t index = 1; index < file.lines.size(); ++index) {
    if (file.lines[index].find_first_not_of(",; \t") == std::string::npos) continue;
    const TableRow row{file, index, columns, cells_of(file.lines[index], separator)};
    if (row.cells.size() != columns.size()) {
      refuse("{}: has {} cells, and the heading {}", file.place(index), row.cells.size(), columns.size());
    }
    if (const char* why = of_gemms ? read_gemm(row, reading) : read_collective(row, reading)) ++set_aside[why];
  }
  for (const auto& [why, rows] : set_aside) {
    reading.measurements.notes.push_back(
        fmt::format("{}: left out the rows {} ({})", printable(file.path.string()), why, rows));
  }
}

}  // namespace shardlab::calibrate
