#pragma once

#include "app/report/text/layout.h"
#include "app/report/text/text.h"
#include "shardlab/sweep.h"

namespace shardlab::report {

struct SweepReport {
  /// Runs the sweep. `training_tokens` are those to give the days for.
  explicit SweepReport(const SweepRequest& request, int64_t training_tokens = kDefaultTrainingTokens);

  Names keys;
  std::vector<SweepRow> rows;
  bool is_search;
  int64_t tokens;
};

/// Whether it fits, and its framework can launch it.
bool would_run(const SweepRow& row);

/// A value as `--set` takes it, without the quotes that keep it from being read as YAML.
std::string unquoted(const std::string& setting);

/// "train.seq=4096, plan.zero=3"
std::string row_label(const SweepReport& report, const SweepRow& row);
/// A sentence on how many rows fit, and on the fastest.
std::string sweep_verdict(const SweepReport& report);
/// The first row holds the titles. The second is for table().
std::pair<std::vector<Row>, std::string> sweep_table(const SweepReport& report);
/// The rows' errors, plans and notes, each once, after the numbers of the rows that have it.
Names sweep_remarks(const SweepReport& report);

std::string sweep_text(const SweepReport& report);

}  // namespace shardlab::report
