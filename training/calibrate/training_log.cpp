// What Megatron and MindSpeed print while they train.
//
//   iteration  10/ 1000 | elapsed time per iteration (ms): 8195.9 | global batch size:  8 | ...
//   [Rank 0] (after 10 iterations) memory (MB) | allocated: 7253.68 | max allocated: 7959.97 | ...
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <map>

#include "core/errors.h"
#include "core/units.h"
#include "training/calibrate/readers.h"

namespace shardlab::calibrate {
namespace {

constexpr const char* kTimeField = "elapsed time per iteration (ms)";
constexpr int64_t kAnyCount = int64_t{1} << 40;

bool reports_no_memory(const std::string& line) {
  return boost::contains(line, "CUDA out of memory") || boost::contains(line, "NPU out of memory");
}

/// The value after "| name:".
std::optional<Value> field(const LineFile& file, std::size_t index, const std::string& name) {
  const Names parts = split(file.lines[index], "|");
  // Each field of an iteration line is closed by a bar, so what follows the last may have been cut short.
  const std::size_t whole = parts.size() - (boost::contains(file.lines[index], kTimeField) ? 1 : 0);
  for (std::size_t at = 0; at < whole; ++at) {
    const std::string part = boost::trim_copy(parts[at]);
    if (part.starts_with(name + ":")) return file.value(index, name, part.substr(name.size() + 1));
  }
  return std::nullopt;
}

/// The log opens with its arguments, as "  seq_length ...... 4096". A scenario of another job would spoil the fit.
void require_same_job(const LineFile& file, const Scenario& scenario) {
  const std::map<std::string, std::pair<const char*, int64_t>> expected = {
      {"world_size", {"cluster.cards", scenario.cluster.cards}},
      {"num_layers", {"model.layers", scenario.model.layers}},
      {"hidden_size", {"model.hidden", scenario.model.hidden}},
      {"seq_length", {"train.seq", scenario.train.seq}},
      {"micro_batch_size", {"plan.micro_batch", scenario.plan.micro_batch}},
      {"tensor_model_parallel_size", {"plan.tp", scenario.plan.tp}},
      {"pipeline_model_parallel_size", {"plan.pp", scenario.plan.pp}},
      {"context_parallel_size", {"plan.cp", scenario.plan.cp}},
      {"expert_model_parallel_size", {"plan.ep", scenario.plan.ep}}};
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    if (!boost::contains(file.lines[index], " ...")) continue;
    const Names words = words_of(file.lines[index]);
    const auto known = words.size() < 3 ? expected.end() : expected.find(words.end()[-3]);
    if (known == expected.end() || words.back() == "None") continue;
    const auto [key, value] = known->second;
    const Value logged = file.value(index, known->first, words.back());
    if (logged.integer(0, kAnyCount) != value) logged.reject(fmt::format("its scenario has {} {}", key, value));
  }
}

/// The first line includes the start-up. Skipped steps have no update, and a batch that is ramping up is smaller.
std::vector<double> steady_seconds(const LineFile& file, const Scenario& scenario) {
  std::vector<double> seconds;
  std::optional<Value> last_batch;
  bool first = true;
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    if (!boost::contains(file.lines[index], kTimeField)) continue;
    const std::optional<Value> time = field(file, index, kTimeField);
    const std::optional<Value> batch = field(file, index, "global batch size");
    const std::optional<Value> skipped = field(file, index, "number of skipped iterations");
    if (batch) last_batch = batch;
    if (std::exchange(first, false) || !time || (skipped && skipped->integer(0, kAnyCount) > 0)) continue;
    if (batch && batch->integer(1, kAnyCount) != scenario.train.global_batch) continue;
    seconds.push_back(time->number(1e-3, 1e9) / 1e3);
  }
  if (last_batch && last_batch->integer(1, kAnyCount) != scenario.train.global_batch) {
    last_batch->reject(fmt::format("its scenario has train.global_batch {}", scenario.train.global_batch));
  }
  return seconds;
}

/// Reads the memory of the fullest rank. Returns true if the only peaks were those of the first step, which are skipped
/// because the optimizer's state did not exist yet.
bool read_memory(const LineFile& file, TrainingRun& run) {
  constexpr std::array kFields{"allocated", "max allocated", "max reserved"};
  bool early = false;
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    const std::string& line = file.lines[index];
    // Ranks that print at the same moment share a line.
    for (std::size_t at = line.find("(after "); at != std::string::npos; at = line.find("(after ", at + 1)) {
      const std::string report = line.substr(at, line.find('[', at) - at);
      if (!boost::contains(report, "iterations) memory (MB)")) continue;
      const bool first_step = report.starts_with("(after 1 iterations");
      early = early || first_step;
      for (std::size_t kind = 0; kind < (first_step ? 1 : kFields.size()); ++kind) {
        const std::optional<Value> mib = field({file.path, {report}}, 0, kFields[kind]);
        if (!mib) continue;
        const double bytes = file.value(index, kFields[kind], mib->scalar).number(1e-3, 1e7) * kMiB;
        run.memory_bytes[kind] = std::max(run.memory_bytes[kind].value_or(0), bytes);
      }
    }
  }
  return early && !run.memory_bytes[kFields.size() - 1];
}

}  // namespace

bool is_training_log(const LineFile& file) {
  return std::ranges::any_of(
      file.lines, [](const std::string& line) { return boost::contains(line, kTimeField) || reports_no_memory(line); });
}

void read_training_log(const LineFile& file, const std::filesystem::path& scenario, ReadContext& context) {
  const std::string name = printable(file.path.string());
  Measurement row;
  try {
    row = run_measurement(read_document(scenario), scenario.parent_path(), context.overrides);
  } catch (const InputError& error) {
    refuse("{}, the scenario of {}: {}", printable(scenario.string()), name, error.what());
  }
  auto& run = std::get<TrainingRun>(row.work);
  if (!run.scenario.framework.is_named || run.scenario.framework.is_ideal) {
    refuse("{}: set plan.framework to the one that wrote {}, such as megatron or mindspeed",
           printable(scenario.string()), name);
  }
  require_same_job(file, run.scenario);
  row.id = file.path;
  row.suite = "logs";
  Names& notes = context.measurements.notes;
  std::vector<double> seconds = steady_seconds(file, run.scenario);
  if (seconds.empty()) {
    run.out_of_memory = std::ranges::any_of(file.lines, reports_no_memory);
    if (!run.out_of_memory) refuse("{}: has no steady iteration; the first logged and any skipped do not count", name);
    notes.push_back(name + ": ran out of memory");
  } else {
    std::ranges::sort(seconds);
    row.seconds = (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
    notes.push_back(fmt::format("{}: a step takes {}, the median of the steady lines ({})", name,
                                format_seconds(*row.seconds), seconds.size()));
    if (read_memory(file, run)) notes.push_back(name + ": left out its memory peaks, which are of the first step only");
  }
  context.measurements.rows.push_back(std::move(row));
}

}  // namespace shardlab::calibrate
