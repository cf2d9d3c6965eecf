#include "shardlab/sweep.h"

#include <algorithm>
#include <deque>
#include <exception>

#include "core/errors.h"
#include "core/lists.h"
#include "core/watched_work.h"
#include "frameworks/load.h"
#include "io/text_sources.h"
#include "scenario/keys/keys.h"
#include "training/predict/workers.h"

namespace shardlab {
namespace {

constexpr std::size_t kMostRows = 100'000;

std::size_t count_rows(const std::vector<SweptKey>& keys) {
  std::size_t rows = 1;
  for (const SweptKey& swept : keys) {
    if (swept.values.empty()) refuse("{}: there are no values to sweep", printable(swept.key));
    if (std::ranges::count(keys, swept.key, &SweptKey::key) > 1) refuse("{} is swept twice", printable(swept.key));
    rows *= swept.values.size();
    if (rows > kMostRows) refuse("the sweep has over {} combinations, which is the limit", kMostRows);
  }
  return rows;
}

Names values_of_row(const std::vector<SweptKey>& keys, std::size_t row) {
  Names values(keys.size());
  for (std::size_t key = keys.size(); key-- > 0; row /= keys[key].values.size())
    values[key] = keys[key].values[row % keys[key].values.size()];
  return values;
}

/// What to add to the overrides to get the plan that a search found.
Names settings_for_plan(const Names& sources, const Names& overrides, const Scenario& planned) {
  Names settings;
  Scenario loaded = load_for_search(sources, overrides);
  const auto add = [&](const std::string& setting) {
    settings.push_back(setting);
    loaded = load_for_search(sources, chained(overrides, settings));
  };
  if (!loaded.framework.is_named) add("plan.framework=" + planned.framework.name);
  // In the table's order, since a default may follow an earlier key.
  for (const Key& key : scenario_keys()) {
    if (!key.path.starts_with("plan.") || key.path == "plan.framework" || !key.applies_to(planned)) continue;
    const std::string value = key.field.show(planned);
    if (value != key.field.show(loaded)) add(key.path + "=" + (value.empty() ? "null" : value));
  }
  return settings;
}

void answer_with(SweepRow& row, const Job& job, const Estimate& estimate) {
  row.estimate = estimate;
  row.fits = estimate.fits;
  row.notes = job.notes();
  row.unmodelled = job.unmodelled();
}

void answer_row(SweepRow& row, const SweepRequest& request, int search_threads) {
  Names overrides = request.overrides;
  for (std::size_t key = 0; key < request.keys.size(); ++key)
    overrides.push_back(request.keys[key].key + "=" + row.values[key]);
  if (!request.search) {
    const Job job = Job::load(request.sources, overrides);
    return answer_with(row, job, job.estimate_without_remedies());
  }
  SearchOptions options = *request.search;
  options.plans = 1;
  options.trade_off = false;
  options.threads = search_threads;
  const SearchResult result = search_plans(request.sources, overrides, options);
  const std::optional<PlannedJob> best = result.plans.empty() ? result.nearest_miss : result.plans.front();
  if (!best) refuse("no plan is valid: {}", result.obstacle);
  answer_with(row, best->job, best->estimate);
  row.fits = !result.plans.empty();
  row.plan = settings_for_plan(request.sources, overrides, best->job.scenario());
}

}  // namespace

std::vector<SweepRow> sweep(const SweepRequest& request) {
  std::vector<SweepRow> rows(count_rows(request.keys));
  const ProgressStage stage("sweeping", std::ssize(rows));
  const int threads = request.threads > 0 ? request.threads : static_cast<int>(usable_cores().size());
  const int row_threads = std::min(threads, static_cast<int>(rows.size()));
  // A copy, since the rows that this thread takes add to its own list.
  const std::vector<const TextSource*> callers_sources(text_sources().begin(), text_sources().end());
  std::exception_ptr first_rows_refusal;
  Workers(row_threads).for_each(rows.size(), [&](std::size_t index) {
    std::deque<TextSource> own_sources;
    for (const TextSource* source : callers_sources) own_sources.emplace_back(source->name(), source->text());
    SweepRow& row = rows[index];
    row.values = values_of_row(request.keys, index);
    try {
      answer_row(row, request, threads / row_threads);
    } catch (const InputError& error) {
      row.error = error.what();
      if (index == 0) first_rows_refusal = std::current_exception();
    }
    advance_progress("sweeping", 1);
  });
  if (std::ranges::none_of(rows, [](const SweepRow& row) { return row.estimate.has_value(); }))
    std::rethrow_exception(first_rows_refusal);
  return rows;
}

}  // namespace shardlab
