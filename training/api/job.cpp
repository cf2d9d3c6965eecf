#include "shardlab/job.h"

#include <algorithm>
#include <utility>

#include "collectives/transport/processes.h"
#include "core/errors.h"
#include "core/lists.h"
#include "core/watched_work.h"
#include "frameworks/load.h"
#include "frameworks/scenario_file.h"
#include "scenario/sequences.h"
#include "training/api/describe.h"
#include "training/checkpoint/saved_keys.h"
#include "training/compile/compile.h"
#include "training/pitfalls/rewrites.h"
#include "training/predict/estimate.h"
#include "training/predict/findings/findings.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/sure_verdict.h"
#include "training/resilience/supervised_run.h"

namespace shardlab {
namespace {

/// Nothing if the job can be run as it is, or if it is meant to run out of memory, to test a policy.
std::optional<Scenario> with_samples_that_fit(const Job& job) {
  const Scenario& given = job.scenario();
  const bool answers_oom =
      !given.recovery.on_oom.empty() ||
      std::ranges::any_of(given.strategies, [](const Strategy& each) { return !each.recovery.on_oom.empty(); });
  if (!has_unknown_lengths(given.train) || answers_oom || fits_cards(compile(given), given.cluster))
    return std::nullopt;
  const std::optional<int64_t> tokens = job.estimate_without_remedies().fits_up_to_tokens;
  if (!tokens) return std::nullopt;
  Scenario scenario = given;
  scenario.train.seq = *tokens;
  scenario.train.sequences = make_sequences(scenario);
  scenario.notes.push_back(fmt::format(
      "the job fits only up to {} tokens a sample, so this run has samples of that length; a longer one, up to the {} "
      "that it allows, would run out of memory",
      *tokens, given.train.seq));
  return scenario;
}

}  // namespace

Job Job::load(const std::string& source, const Names& overrides) {
  return load(source.empty() ? Names() : Names{source}, overrides);
}

Job Job::load(const Names& sources, const Names& overrides) {
  Job job = of(load_scenario(sources, overrides));
  job.load_with_ = [=](const Names& more) { return load_scenario(sources, chained(overrides, more)); };
  return job;
}

Job Job::of(Scenario scenario) {
  Job job;
  job.scenario_ = std::make_shared<const Scenario>(std::move(scenario));
  // No file holds a plan that a search found, so the job is loaded from its own text.
  job.load_with_ = [planned = job.scenario_](const Names& more) {
    return parse_scenario(emitting::planned_yaml(*planned), more);
  };
  return job;
}

Names Job::notes() const { return scenario_->notes; }
Names Job::unmodelled() const { return unmodelled_sentences(*scenario_); }

Estimate Job::estimate_without_remedies() const {
  const ProgressStage stage("estimating");
  const Program program = compile_with_pitfalls(*scenario_);
  const Links links(program, scenario_->cluster);
  Estimate estimate = estimate_program(*scenario_, program, links);
  describe_estimate(*scenario_, program, links, estimate);
  require_sure_verdict(*scenario_, estimate);
  estimate.load = estimate_load(*scenario_, program, links);
  estimate.findings = examine({*scenario_, program, links, estimate});
  return estimate;
}

Estimate Job::estimate() const {
  const ProgressStage stage("estimating");
  Estimate estimate = estimate_without_remedies();
  if (estimate.out_of_memory) {
    estimate.out_of_memory->remedies = remedies_despite_pitfalls(*scenario_);
    std::ranges::copy(examine(*estimate.out_of_memory), std::back_inserter(estimate.findings));
  }
  return estimate;
}

Job Job::for_run(bool resume) const {
  Job job = *this;
  if (std::exchange(job.prepared_to_resume_, resume) == resume) return job;
  if (resume && scenario_->checkpoint.dir.empty()) {
    refuse("--resume needs the run's checkpoint.dir; add it to the scenario, or pass --set checkpoint.dir=DIR");
  }
  if (resume) job.restored_settings_ = overrides_to_resume(*scenario_, load_with_);
  if (!job.restored_settings_.empty())
    job.scenario_ = std::make_shared<const Scenario>(load_with_(job.restored_settings_));
  if (std::optional<Scenario> shorter = with_samples_that_fit(job))
    job.scenario_ = std::make_shared<const Scenario>(std::move(*shorter));
  return job;
}

RunResult Job::run(const RunOptions& options) const {
  const std::unique_ptr<Processes> alone = single_process();
  return run_supervised(for_run(options.resume).scenario(), options.processes != nullptr ? *options.processes : *alone,
                        options);
}

}  // namespace shardlab
