// One run a line, as JSON: its `scenario` and what was `measured`.

#include <algorithm>

#include "core/errors.h"
#include "core/units.h"
#include "training/calibrate/readers.h"

namespace shardlab::calibrate {
namespace {

void read_measured(const Value& measured, Measurement& row) {
  // The last two are for the reader.
  measured.allow_only({"oom", "step_s", "resident_gib", "peak_allocated_gib", "peak_reserved_gib", "device_gib",
                       "after_update_gib", "samples_per_s"});
  if (measured.entries().empty()) measured.reject("give step_s, a memory figure or oom");
  auto& run = std::get<TrainingRun>(row.work);
  if (const Value* oom = measured.find("oom")) run.out_of_memory = oom->flag();
  if (const Value* step = measured.find("step_s")) {
    if (run.out_of_memory) step->reject("a run that ran out of memory has no step time");
    row.seconds = step->number(1e-6, 1e6);
  }
  for (std::size_t kind = 0; kind < kMemoryMeasures.size(); ++kind) {
    const Value* gib = measured.find(std::string(kMemoryMeasures[kind]) + "_gib");
    if (gib != nullptr) run.memory_bytes[kind] = gib->number(1e-6, 4096) * kGiB;
  }
}

Measurement read_row(const LineFile& file, std::size_t index, const Names& overrides) {
  // Blank lines go first, so that each value knows its line in the file.
  const Value row = parse_document(std::string(index, '\n') + file.lines[index], file.path.string());
  row.allow_only({"id", "suite", "name", "source", "scenario", "measured", "assumed", "notes"});
  const auto text_or = [&](const char* key, const std::string& fallback) {
    return row.find(key) == nullptr ? fallback : row.at(key).text();
  };
  Measurement run = run_measurement(row.at("scenario"), file.path.parent_path(), overrides);
  run.id = text_or("id", file.place(index));
  run.suite = text_or("suite", file.path.stem());
  run.model = text_or("name", run.model);
  if (const Value* assumed = row.find("assumed"); assumed != nullptr && assumed->kind == Value::Kind::list) {
    run.ran_other_software =
        !run.machine.framework.preset.empty() && std::ranges::count(assumed->items(), "framework", &Value::scalar) > 0;
  }
  if (run.ran_other_software) run.suite += "*";
  read_measured(row.at("measured"), run);
  return run;
}

}  // namespace

void read_runs(const LineFile& file, ReadContext& context) {
  for (std::size_t index = 0; index < file.lines.size(); ++index) {
    const Names words = words_of(file.lines[index]);
    if (words.empty()) continue;
    if (!words.front().starts_with('{') || !words.back().ends_with('}')) {
      refuse("{}: expected a whole run on each line, as one JSON object", file.place(index));
    }
    context.add(file.place(index), [&] { return read_row(file, index, context.overrides); });
  }
}

}  // namespace shardlab::calibrate
