#include <fmt/core.h>

#include <algorithm>

#include "app/report/text/sections.h"
#include "core/units.h"

namespace shardlab::report {
namespace {

using namespace calibrate;

constexpr std::size_t kNamesPerLine = 4;

std::string error_percent(const Errors& errors, const char* measure) {
  return errors.contains(measure) ? fmt::format("{:.1f}", 100 * errors.at(measure)) : "-";
}

/// Only times change with the figures, so memory and the verdict have one column each.
std::string scores_text(const Calibration& calibration) {
  std::vector<Row> rows = {{""}, {"suite"}};
  for (const auto& [suite, errors] : calibration.before.scores.suites) rows.push_back({printable(suite)});
  rows.push_back({"mean of suites"});
  const auto add_column = [&](const char* top, const char* bottom, const Scores& scores, const char* measure) {
    auto row = rows.begin();
    (row++)->emplace_back(top);
    (row++)->emplace_back(bottom);
    for (const auto& [suite, errors] : scores.suites) (row++)->push_back(error_percent(errors, measure));
    row->push_back(error_percent(scores.mean_of_suites, measure));
  };
  for (const char* measure : kMeasures) {
    if (!calibration.before.scores.mean_of_suites.contains(measure)) continue;
    const std::string_view name = measure;
    if (!calibration.after || (name != "step" && name != "regret" && name != "time")) {
      const bool is_peak = name.starts_with("peak_");
      add_column(is_peak ? "peak" : "", measure + (is_peak ? 5 : 0), calibration.before.scores, measure);
      continue;
    }
    add_column(measure, "before", calibration.before.scores, measure);
    add_column("", "after", calibration.after->scores, measure);
    if (calibration.held_out && name != "time") add_column("", "held out", calibration.held_out->scores, measure);
    if (calibration.suite_left_out && name != "time")
      add_column("suite", "left out", calibration.suite_left_out->scores, measure);
  }
  if (std::ranges::all_of(rows.front(), &std::string::empty)) rows.erase(rows.begin());
  const bool has_stand_ins = std::ranges::any_of(calibration.measurements.rows, &Measurement::ran_other_software);
  return "Mean error against the measurements, in percent:\n" +
         table(rows, "l" + std::string(rows[0].size() - 1, 'r')) +
         (has_stand_ins ? "* Its framework is assumed, so nothing is fitted to it and the mean leaves it out.\n" : "");
}

std::string figures_text(const std::vector<Figure>& figures) {
  std::vector<Row> rows = {{"of", "figure", "before", "after", ""}};
  std::map<std::string, Names> undetermined;
  std::map<std::string, Names> held;
  for (const Figure& figure : figures) {
    const FigureKind& kind = *figure.kind;
    const std::string owner = printable(figure.owner);
    if (!figure.determined) (figure.held ? held : undetermined)[owner].emplace_back(kind.name);
    if (!figure.determined && figure.after == figure.before) continue;
    const char* remark = !figure.determined ? "back to its start" : (figure.is_at_bound() ? "at its limit" : "");
    rows.push_back({owner, kind.name, kind.format(figure.before), kind.format(figure.after), remark});
  }
  std::string text = rows.size() > 1 ? "Fitted:\n" + table(rows, "llrrl") : "These measurements determine no figure.\n";
  for (const auto& [title, names] : {std::pair{"Not determined", undetermined}, {"Held", held}}) {
    if (!names.empty()) text += fmt::format("\n{}:\n", title);
    std::vector<Row> lines;
    for (const auto& [owner, items] : names) {
      for (std::size_t item = 0; item < items.size(); ++item) {
        if (item % kNamesPerLine == 0) lines.push_back({item == 0 ? owner : "", ""});
        lines.back()[1] += items[item] + (item + 1 < items.size() ? ", " : "");
      }
    }
    text += table(lines, "ll");
  }
  return text;
}

std::string failure_text(const std::vector<Figure>& figures) {
  std::string text = "\nThe fit has failed, and nothing was saved.\n";
  for (const Figure& figure : figures) {
    if (!figure.is_at_bound()) continue;
    const FigureKind& kind = *figure.kind;
    text += paragraph(fmt::format("{}:{} ends at a bound of its range, {} to {} ({}).", printable(figure.owner),
                                  kind.name, kind.format(kind.lower), kind.format(kind.upper), kind.range_source),
                      "  ");
  }
  return text +
         paragraph(
             "Such a figure stands in for some other cause. Check that each scenario is the job that ran, on that "
             "card and network; --rows shows which runs are off. --hold leaves a figure as it is.",
             "");
}

std::string plan_words(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  std::string text = fmt::format("{} cards seq {} mb {}x{}", scenario.cluster.cards, scenario.train.seq,
                                 plan.micro_batch, scenario.micro_batches());
  for (const std::string& axis : axis_sizes(plan)) text += " " + axis;
  if (plan.zero > 0) text += fmt::format(" zero {}", plan.zero);
  return text + (plan.sp ? " sp" : "");
}

Row time_cells(const Measurement& row, const Prediction& predicted) {
  return {printable(row.id), format_seconds(predicted.seconds), row.seconds ? format_seconds(*row.seconds) : "-",
          row.seconds ? percent_over(predicted.seconds, *row.seconds) : "-"};
}

Row run_cells(const Measurement& row, const Prediction& predicted) {
  const TrainingRun& run = *row.run();
  Row cells = time_cells(row, predicted);
  for (const StepPart& part : kStepParts)
    cells.push_back(fmt::format("{:.0f}", 100 * (predicted.parts.*part.seconds) / predicted.seconds));
  for (std::size_t kind = 0; kind < kMemoryMeasures.size(); ++kind) {
    const std::optional<double>& measured = run.memory_bytes[kind];
    cells.push_back(fmt::format("{:.1f}", predicted.memory_bytes[kind] / kGiB) +
                    (measured ? fmt::format("/{:.1f}", *measured / kGiB) : ""));
  }
  cells.push_back(std::string(predicted.fits ? "fits" : "OOM") +
                  (predicted.fits == run.out_of_memory ? ", WRONG" : ""));
  cells.push_back(printable(row.model) + ", " + plan_words(run.scenario));
  return cells;
}

std::string rows_text(const std::vector<Measurement>& rows, const Evaluation& evaluation) {
  std::vector<Row> benchmarks = {{"benchmark", "emulated", "measured", "error"}};
  std::vector<Row> runs = {{"run", "emulated", "measured", "error", "compute", "recompute", "comm", "bubble", "host",
                            "update", "resident", "allocated", "reserved", "device", "verdict", "job"}};
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (rows[index].run() == nullptr) {
      benchmarks.push_back(time_cells(rows[index], evaluation.predictions[index]));
    } else {
      runs.push_back(run_cells(rows[index], evaluation.predictions[index]));
    }
  }
  std::string text = benchmarks.size() > 1 ? table(benchmarks, "lrrr") + "\n" : "";
  if (runs.size() == 1) return text;
  return text + "Parts are percent of the emulated step. Memory is in GiB, emulated/measured.\n" +
         table(runs, "lrrrrrrrrrrrrrll") + "\n";
}

}  // namespace

std::string calibration_text(const Calibration& calibration, const Names& files, bool with_rows) {
  const Measurements& measurements = calibration.measurements;
  std::string text = fmt::format("Read {}.\n", counted(std::ssize(measurements.rows), "measurement"));
  for (const std::string& note : measurements.notes) text += labelled("note", {note});
  text += "\n";
  if (with_rows) text += rows_text(measurements.rows, calibration.after.value_or(calibration.before));
  if (calibration.after) text += figures_text(calibration.figures) + "\n";
  text += scores_text(calibration);
  if (calibration.has_failed()) return text + failure_text(calibration.figures);
  if (!files.empty()) text += "\n";
  for (const std::string& path : files) text += fmt::format("Wrote {}\n", printable(path));
  if (files.empty() && std::ranges::any_of(calibration.figures, &Figure::determined)) {
    text += "\nNothing was saved; --out DIR writes the fitted cards and profiles.\n";
  }
  return text;
}

}  // namespace shardlab::report
