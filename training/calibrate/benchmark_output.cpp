// What hccl_test and nccl-tests print. A file may hold several tables, each after the command line that made it.
//
//   data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:
//   #  Rank  0 Group  0 Pid 14250 on node-1 device  0 [0000:06:00] NVIDIA H100
//   #  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <set>

#include "core/errors.h"
#include "core/units.h"
#include "training/calibrate/readers.h"

namespace shardlab::calibrate {
namespace {

bool is_count(const std::string& word) { return !word.empty() && boost::all(word, boost::is_digit()); }
bool has(const Names& words, const std::string& word) { return std::ranges::count(words, word) > 0; }

/// A line's words, without the rank prefix that a launcher adds, such as "0:" or "[1,0]<stdout>:".
Names untagged_words(const std::string& line) {
  const std::size_t tag = line.find("<stdout>:");
  Names words = words_of(boost::replace_all_copy(tag == std::string::npos ? line : line.substr(tag + 9), "|", " "));
  if (!words.empty() && words[0].ends_with(':') && is_count(words[0].substr(0, words[0].size() - 1))) {
    words.erase(words.begin());
  }
  return words;
}

bool is_hccl_heading(const Names& words) { return words.size() > 2 && words[0].starts_with("data_size"); }
bool is_nccl_heading(const Names& words) { return has(words, "#") && has(words, "size") && has(words, "busbw"); }

class BenchmarkReader {
 public:
  BenchmarkReader(const LineFile& file, ReadContext& context) : file_(file), context_(context) {}

  void read() {
    for (index_ = 0; index_ < file_.lines.size(); ++index_) {
      const Names words = untagged_words(file_.lines[index_]);
      if (is_hccl_heading(words) || is_nccl_heading(words)) {
        start_table(words);
      } else if (table_ && words.size() > 1 && is_count(words[0]) && is_count(words[1].substr(0, 1))) {
        read_row(words);
      } else {
        read_preamble(words);
      }
    }
  }

 private:
  /// What the lines before a table say of it.
  struct Preamble {
    std::string program;
    std::optional<int64_t> ranks;
    std::optional<int64_t> ranks_per_node;
    std::set<std::pair<std::string, std::string>> ranks_and_hosts;
  };

  void read_preamble(const Names& words) {
    if (words.size() > 2 && words[0] == "#" && words[1] == "Rank") {
      const auto on = std::ranges::find(words, "on");
      if (words.end() - on > 1) next_.ranks_and_hosts.emplace(words[2], on[1]);
      return;
    }
    if (has(words, "concluded:")) return;
    const auto program = std::ranges::find_if(words, [](const std::string& word) {
      const std::string name = std::filesystem::path(word).filename();
      return name != "hccl_test" && (name.ends_with("_test") || name.ends_with("_perf") || name.ends_with("_perf_mpi"));
    });
    if (program == words.end()) return;
    next_.program = std::filesystem::path(*program).filename();
    for (auto word = words.begin(); word + 1 != words.end(); ++word) {
      if (!is_count(word[1])) continue;
      const auto count = [&] { return file_.value(index_, *word, word[1]).integer(1, 1 << 20); };
      // After the program's name, -n counts iterations.
      if (word < program && (*word == "-n" || *word == "-np")) next_.ranks = count();
      if (word > program && *word == "-p" && program->ends_with("_test")) next_.ranks_per_node = count();
    }
  }

  [[nodiscard]] CollectiveKind kind_of(const Preamble& preamble) const {
    const std::string& given = context_.options.collective;
    std::string name = preamble.program.empty() ? given : preamble.program;
    if (name.empty() && collective_named(file_.path.stem())) name = file_.path.stem();
    if (name.empty()) refuse("{}: it does not say which collective was run; pass --collective", file_.place(index_));
    const std::optional<CollectiveKind> kind = collective_named(name);
    if (!kind) {
      refuse("{}: {} is not all-reduce, reduce-scatter, all-gather, all-to-all, broadcast or send-recv",
             file_.place(index_), printable(name));
    }
    if (!given.empty() && collective_named(given) != kind) {
      refuse("{}: this is {}, and --collective says {}", file_.place(index_), printable(name), printable(given));
    }
    return *kind;
  }

  [[nodiscard]] Measurement cluster_of(Preamble preamble) const {
    std::set<std::string> hosts;
    for (const auto& [rank, host] : preamble.ranks_and_hosts) hosts.insert(host);
    if (!hosts.empty()) {
      preamble.ranks = std::ssize(preamble.ranks_and_hosts);
      if (*preamble.ranks % std::ssize(hosts) != 0) refuse("its hosts have unequal numbers of ranks");
      preamble.ranks_per_node = *preamble.ranks / std::ssize(hosts);
    }
    const auto counts_cards = [](const std::string& setting) { return setting.starts_with("cluster.cards="); };
    if (!preamble.ranks && std::ranges::none_of(context_.card_counts, counts_cards)) {
      refuse("it does not say how many cards took part; pass --cards, and --cards-per-node if the nodes were not full");
    }
    Names settings;
    if (preamble.ranks) settings.push_back(fmt::format("cluster.cards={}", *preamble.ranks));
    if (preamble.ranks_per_node) settings.push_back(fmt::format("cluster.cards_per_node={}", *preamble.ranks_per_node));
    Measurement row = benchmark_measurement(chained(settings, chained(context_.card_counts, context_.overrides)));
    const Cluster& cluster = row.machine.cluster;
    if (preamble.ranks.value_or(cluster.cards) != cluster.cards ||
        preamble.ranks_per_node.value_or(cluster.cards_per_node) != cluster.cards_per_node) {
      refuse("the counts of cards that it states differ from --cards or --cards-per-node; leave those out");
    }
    row.suite = file_.path.filename();
    return row;
  }

  void start_table(const Names& heading) {
    // Several processes may each print the heading of one table.
    if (table_ && next_.program.empty() && next_.ranks_and_hosts.empty() && rows_in_table_ == 0) return;
    if (table_ && next_.program.empty() && names_its_tables_) {
      refuse("{}: this table has no command line before it, as the others do; add one", file_.place(index_));
    }
    names_its_tables_ = !next_.program.empty();
    kind_ = kind_of(next_);
    try {
      table_ = cluster_of(std::exchange(next_, {}));
    } catch (const InputError& error) {
      refuse("{}: {}", file_.place(index_), error.what());
    }
    rows_in_table_ = 0;
    is_hccl_ = is_hccl_heading(heading);
    columns_ = heading;
    std::erase(columns_, "#");
  }

  /// Takes nccl-tests' first time, the out-of-place one. Older versions leave redop or root blank, so columns are
  /// counted from the end.
  void read_row(const Names& words) {
    const auto time_from_end = columns_.end() - std::ranges::find(columns_, "time");
    // hccl_test's time may have been cut short unless the bandwidth follows it.
    if (is_hccl_ ? words.size() < 3 : time_from_end < 4 || std::ssize(words) < time_from_end + 3) {
      refuse("{}: this row is cut short or mixed with other output; mend or remove it", file_.place(index_));
    }
    const std::size_t time = is_hccl_ ? 1 : words.size() - time_from_end;
    const bool wrong = is_hccl_ ? has(words, "failed") : is_count(words[time + 3]) && words[time + 3] != "0";
    if (wrong) refuse("{}: the benchmark's own check failed, so its times mean nothing", file_.place(index_));
    ++rows_in_table_;
    const int64_t bytes = file_.value(index_, "size", words[0]).integer(0, 1024 * kGiB);
    // A size too small to split over the ranks is run as no bytes at all.
    if (bytes == 0) return;
    context_.add(file_.place(index_), [&] {
      Measurement row = *table_;
      row.id = file_.place(index_);
      row.work = collective_of(kind_, bytes, row.machine.cluster.cards);
      row.seconds = file_.value(index_, "time", words[time]).number(1e-3, 1e10) * 1e-6;
      return row;
    });
  }

  const LineFile& file_;
  ReadContext& context_;
  std::size_t index_ = 0;
  Preamble next_;
  std::optional<Measurement> table_;  ///< what its rows have in common
  CollectiveKind kind_ = CollectiveKind::all_reduce;
  Names columns_;
  int rows_in_table_ = 0;
  bool is_hccl_ = false;
  bool names_its_tables_ = false;
};

}  // namespace

bool is_benchmark_output(const LineFile& file) {
  return std::ranges::any_of(file.lines, [](const std::string& line) {
    if (!boost::contains(line, "data_size") && !boost::contains(line, "busbw")) return false;
    const Names words = untagged_words(line);
    return is_hccl_heading(words) || is_nccl_heading(words);
  });
}

void read_benchmark_output(const LineFile& file, ReadContext& context) { BenchmarkReader(file, context).read(); }

}  // namespace shardlab::calibrate
