#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <set>

#include "core/errors.h"
#include "training/calibrate/readers.h"

namespace shardlab::calibrate {
namespace {

namespace fs = std::filesystem;

constexpr std::array kScenarioExtensions{".yaml", ".yml", ".json"};

std::string extension_of(const LineFile& file) { return boost::to_lower_copy(file.path.extension().string()); }

bool holds_runs(const LineFile& file) {
  const auto first = std::ranges::find_if(file.lines, [](const std::string& line) { return !words_of(line).empty(); });
  return extension_of(file) == ".jsonl" ||
         (first != file.lines.end() && words_of(*first)[0].starts_with('{') && boost::contains(*first, "\"measured\""));
}

bool is_scenario(const LineFile& file) {
  return std::ranges::count(kScenarioExtensions, extension_of(file)) > 0 && !holds_runs(file);
}

bool is_table(const LineFile& file) {
  return extension_of(file) == ".csv" || extension_of(file) == ".tsv" || boost::contains(file.lines[0], "card,") ||
         has_table_heading(file);
}

bool is_named_after(const fs::path& scenario, const fs::path& log) {
  std::error_code error;
  return fs::equivalent(scenario, fs::path(log).replace_extension(scenario.extension()), error);
}

/// A log's scenario is, in this order: the operand with the log's name, the only scenario operand, or the file beside
/// the log. The file beside it wins if that only operand has another log's name.
fs::path scenario_of(const fs::path& log, const std::vector<fs::path>& named, const std::vector<LineFile>& files) {
  for (const fs::path& path : named) {
    if (is_named_after(path, log)) return path;
  }
  std::vector<fs::path> beside;
  for (const char* extension : kScenarioExtensions) {
    const fs::path path = fs::path(log).replace_extension(extension);
    std::error_code error;
    if (fs::exists(path, error)) beside.push_back(path);
  }
  const auto owns_it = [&](const LineFile& other) { return is_named_after(named.front(), other.path); };
  if (named.size() == 1 && (beside.empty() || std::ranges::none_of(files, owns_it))) return named.front();
  if (beside.size() == 1) return beside.front();
  if (!beside.empty()) refuse("{}: several scenarios have its name; name the right one too", printable(log.string()));
  refuse("{}: a log needs the scenario of its job; name that file too, or save it as {}", printable(log.string()),
         printable(fs::path(log).replace_extension(".yaml").string()));
}

}  // namespace

Measurements read_measurements(const Names& paths, const InputOptions& options) {
  std::vector<LineFile> files;
  std::vector<fs::path> scenarios;
  for (const std::string& path : paths) {
    if (std::ranges::count(paths, path) > 1) refuse("{} is named twice", printable(path));
    files.push_back(read_lines(path));
    if (is_scenario(files.back())) scenarios.emplace_back(path);
  }
  std::erase_if(files, is_scenario);

  ReadContext context{.options = options};
  for (const std::string& setting : options.overrides) {
    const bool counts = setting.starts_with("cluster.cards=") || setting.starts_with("cluster.cards_per_node=");
    (counts ? context.card_counts : context.overrides).push_back(setting);
  }
  const Measurements& read = context.measurements;
  std::set<fs::path> unused(scenarios.begin(), scenarios.end());
  bool has_benchmark = false;
  for (const LineFile& file : files) {
    const std::size_t rows = read.rows.size();
    const std::size_t notes = read.notes.size();
    if (holds_runs(file)) {
      read_runs(file, context);
    } else if (is_training_log(file)) {
      const fs::path scenario = scenario_of(file.path, scenarios, files);
      unused.erase(scenario);
      read_training_log(file, scenario, context);
    } else if (is_benchmark_output(file)) {
      has_benchmark = true;
      read_benchmark_output(file, context);
    } else if (is_table(file)) {
      read_table(file, context);
    } else {
      refuse(
          "{}: expected runs as JSON lines, a Megatron or MindSpeed log with iteration lines, the table that "
          "hccl_test or nccl-tests prints, or a CSV of GEMMs or collectives",
          printable(file.path.string()));
    }
    if (read.rows.size() > rows) continue;
    refuse("{}: has no measurement to use{}", printable(file.path.string()),
           read.notes.size() > notes ? "; " + read.notes[notes] : "");
  }
  if (!unused.empty()) {
    refuse(
        "{}: is taken for a scenario, and no log goes with it; name its log too, or give runs one a line in a .jsonl",
        printable(unused.begin()->string()));
  }
  if (!has_benchmark && (!context.card_counts.empty() || !options.collective.empty())) {
    refuse("--cards, --cards-per-node and --collective describe hccl_test or nccl-tests output, and no file is that");
  }
  const auto not_of_cluster = [](const std::string& setting) { return !boost::istarts_with(setting, "cluster"); };
  if (std::ranges::none_of(read.rows, &Measurement::run) && std::ranges::any_of(options.overrides, not_of_cluster)) {
    refuse("--set: no file holds a training run, so only the keys of cluster have an effect");
  }
  return std::move(context.measurements);
}

}  // namespace shardlab::calibrate
