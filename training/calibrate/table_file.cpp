// A CSV of GEMM rates or of collective times.
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>
#include <set>
#include <utility>

#include "core/errors.h"
#include "core/shipped.h"
#include "core/units.h"
#include "io/csv.h"
#include "training/calibrate/config_file.h"
#include "training/calibrate/readers.h"

namespace shardlab::calibrate {
namespace {

// A smaller product takes little more than its launch, and says nothing of the matrix units.
constexpr double kFewestGemmFlops = 10e9;

/// Titles and the like may stand above the heading.
constexpr std::size_t kMostLinesAbove = 20;

struct Heading {
  std::size_t index = 0;  ///< of its line
  char separator = ',';
  Names columns;
  bool of_gemms = false;
};

/// What Excel's "sep=;" line names, or nothing for any other line.
std::string declared_separator(const std::string& line) {
  const std::string plain = boost::erase_all_copy(line, "\"");
  return boost::istarts_with(plain, "sep=") ? plain.substr(4, 1) : "";
}

bool is_blank_or_comment(const std::string& line, const Names& cells) {
  return boost::all(boost::join(cells, ""), boost::is_any_of(",; \t")) || line.starts_with('#') ||
         !declared_separator(line).empty();
}

std::optional<Heading> find_heading(const LineFile& file) {
  // A spreadsheet's separator depends on its locale.
  std::string separators = ",;\t";
  for (std::size_t index = 0; index < std::min(file.lines.size(), kMostLinesAbove + 1); ++index) {
    separators += declared_separator(file.lines[index]);
    const std::string lowered = boost::to_lower_copy(file.lines[index]);
    for (const char separator : separators) {
      std::string_view line = lowered;
      const Names columns = take_csv_row(line, separator).cells;
      const auto has_all = [&](const Names& wanted) {
        return std::ranges::all_of(wanted, [&](const auto& name) { return std::ranges::count(columns, name) == 1; });
      };
      const bool of_gemms = has_all({"dtype", "m", "n", "k", "tflops"});
      if (of_gemms != has_all({"cards", "nodes", "op", "bytes", "time_us"}))
        return Heading{index, separator, columns, of_gemms};
    }
  }
  return std::nullopt;
}

struct TableRow {
  const LineFile& file;
  std::size_t index;
  const Names& columns;
  Names cells;
  bool has_decimal_commas = false;

  /// The cell, with a decimal point. A thousands separator is refused, since a guess could be wrong a thousandfold.
  [[nodiscard]] Value numeric(const std::string& column) const {
    Value cell = (*this)[column];
    if (boost::contains(cell.scalar, has_decimal_commas ? "." : ",")) {
      cell.reject("write it with no mark between thousands, and with one decimal mark throughout the table");
    }
    std::ranges::replace(cell.scalar, ',', '.');
    return cell;
  }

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
    Measurement row = benchmark_measurement(chained(settings, overrides));
    row.id = file.place(index);
    row.suite = kind + " " + row.machine.cluster.card.name;
    return row;
  }
};

/// "1,024" and "1.024" could each be either kind of number, so the other figures decide, and then the separator.
bool has_decimal_commas(const std::vector<TableRow>& rows, char separator) {
  std::set<char> marks;
  std::set<char> sure_marks;
  for (const TableRow& row : rows) {
    for (const char* column : {"tflops", "time_us", "nic_gbps_per_node"}) {
      const std::string text = row[column].scalar;
      const std::size_t at = text.find_last_of(".,");
      if (at == std::string::npos) continue;
      marks.insert(text[at]);
      if (at > 3 || text.size() != at + 4 || text.starts_with('0')) sure_marks.insert(text[at]);
    }
  }
  return sure_marks.empty() ? separator == ';' && marks.contains(',') : sure_marks.contains(',');
}

/// Like read_collective, returns why it skipped the row, or null.
const char* read_gemm(const TableRow& cells, ReadContext& context) {
  constexpr int64_t kLongestSide = 1 << 24;
  GemmWork work{.m = cells.numeric("m").integer(1, kLongestSide),
                .n = cells.numeric("n").integer(1, kLongestSide),
                .k = cells.numeric("k").integer(1, kLongestSide),
                .dtype = static_cast<DType>(cells["dtype"].choice({"fp32", "bf16", "fp16"}))};
  work.hbm_bytes = (work.m * work.k + work.k * work.n + work.m * work.n) * element_bytes(work.dtype);
  const double flops = 2.0 * static_cast<double>(work.m * work.n) * static_cast<double>(work.k);
  if (flops <= kFewestGemmFlops) return "of 10 GFLOP or less";
  context.add(cells.file.place(cells.index), [&] {
    Measurement row = cells.benchmark("gemm", {}, context.overrides);
    row.work = work;
    row.seconds = flops / (cells.numeric("tflops").number(1e-3, 1e5) * 1e12);
    return row;
  });
  return nullptr;
}

const char* read_collective(const TableRow& cells, ReadContext& context) {
  const Value op = cells["op"];
  if (op.scalar.starts_with("p2p")) return "that are plain copies and not collectives";
  const std::optional<CollectiveKind> kind = collective_named(op.scalar);
  if (!kind) op.reject("expected all_reduce, reduce_scatter, all_gather, all_to_all, broadcast or send_recv");
  const int64_t cards = cells.numeric("cards").integer(2, 1 << 20);
  const int64_t nodes = cells.numeric("nodes").integer(1, cards);
  if (cards % nodes != 0) cells["nodes"].reject(fmt::format("{} cards do not divide over so many nodes", cards));
  Names settings = {fmt::format("cluster.cards={}", cards)};
  if (nodes > 1) {
    const Value rate = cells.numeric("nic_gbps_per_node");
    if (rate.scalar.empty()) return "across nodes with no nic_gbps_per_node";
    settings.push_back(fmt::format("cluster.network_per_node={} Gb/s", rate.number(1e-3, 1e6)));
  }
  settings.push_back(fmt::format("cluster.cards_per_node={}", cards / nodes));
  context.add(cells.file.place(cells.index), [&] {
    Measurement row = cells.benchmark("collectives", settings, context.overrides);
    row.work = collective_of(*kind, cells.numeric("bytes").integer(1, 1024 * kGiB), row.machine.cluster.cards);
    row.seconds = cells.numeric("time_us").number(1e-3, 1e10) * 1e-6;
    return row;
  });
  return nullptr;
}

}  // namespace

bool has_table_heading(const LineFile& file) { return find_heading(file).has_value(); }

void read_table(const LineFile& file, ReadContext& context) {
  const std::optional<Heading> heading = find_heading(file);
  if (!heading) {
    refuse(
        "{}: a line at the top must name the columns: card,dtype,m,n,k,tflops or "
        "card,cards,nodes,nic_gbps_per_node,op,bytes,time_us",
        file.place(0));
  }
  const Names& columns = heading->columns;
  std::map<std::string, int> skipped;
  std::vector<TableRow> table;
  const std::string text = boost::join(file.lines, "\n");
  std::size_t next = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const auto [cells, lines] = take_csv_row(rest, heading->separator);
    const std::size_t index = std::exchange(next, next + lines);
    if (index == heading->index || is_blank_or_comment(file.lines[index], cells)) continue;
    if (index < heading->index) {
      ++skipped["above the heading"];
    } else if (cells.size() == columns.size()) {
      table.push_back({file, index, columns, cells});
    } else {
      refuse("{}: has {} cells, and the heading {}", file.place(index), cells.size(), columns.size());
    }
  }
  const bool commas = has_decimal_commas(table, heading->separator);
  for (TableRow& row : table) {
    row.has_decimal_commas = commas;
    if (const char* why = heading->of_gemms ? read_gemm(row, context) : read_collective(row, context)) ++skipped[why];
  }
  for (const auto& [why, rows] : skipped) {
    context.measurements.notes.push_back(
        fmt::format("{}: left out the rows {} ({})", printable(file.path.string()), why, rows));
  }
}

}  // namespace shardlab::calibrate
