#include "training/diagnose/diagnose.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/errors.h"
#include "core/lists.h"
#include "core/watched_work.h"
#include "logs/log_files.h"
#include "logs/memory_message.h"
#include "logs/read_log.h"
#include "scenario/text.h"
#include "training/api/describe.h"
#include "training/diagnose/advice.h"

namespace shardlab {
namespace diagnosis {
namespace {

/// Lower comes first. A job whose numbers are dead has failed then, whatever ended it later. A card that ran out is
/// the exception, since that is what stops a second try.
int precedence(const Diagnosis& found, bool is_failure) {
  const std::string& cause = found.cause;
  if (cause == "healthy") return 9;
  if (!is_failure) {
    if (cause == "nan") return found.possible.empty() ? 2 : 4;
    return cause == "loss_scale_collapse" ? 3 : cause == "unknown" ? 8 : 6;
  }
  if (cause == "stopped") return 7;
  const bool is_memory =
      is_one_of(cause, {"fragmentation", "activations", "logits", "optimizer_state", "out_of_memory", "host_memory"});
  return is_memory || cause == "nan" || cause == "loss_scale_collapse" ? 1 : 5;
}

/// A framework's own message says what ended the job, and the steps say when it began.
void merge_into(Diagnosis& failure, const Diagnosis& trend) {
  if (trend.step && !(failure.step && *failure.step < *trend.step)) failure.step = trend.step;
  failure.reasons = chained(trend.reasons, failure.reasons);
  failure.evidence = chained(trend.evidence, failure.evidence);
}

Diagnosis healthy(const Examination& exam, const std::vector<Diagnosis>& findings) {
  const logs::Log& log = exam.log;
  const auto has_loss = [](const logs::Step& step) { return step.loss && std::isfinite(step.loss->value); };
  const auto first = std::ranges::find_if(log.steps, has_loss);
  if (first == log.steps.end()) {
    return {
        .cause = "unknown",
        .reasons = {log.last_step || !log.steps.empty()
                        ? "The log has no error, and no loss to judge. Pass standard output and standard error both."
                        : "The log has no line of training, and no error that shardlab knows."},
        .possible = {"healthy", "hang", "host_memory"}};
  }
  const logs::Step& last = *std::ranges::find_if(log.steps.rbegin(), log.steps.rend(), has_loss);
  Diagnosis found{.cause = "healthy", .evidence = {exam.evidence(last)}};
  found.reasons.push_back(fmt::format(
      "The loss went from {:.4g} to {:.4g}{}, with no NaN, spike or error.", first->loss->value, last.loss->value,
      log.numbers_steps ? fmt::format(" between steps {} and {}", first->number, last.number) : ""));
  for (const Diagnosis& each : findings) found.reasons = chained(found.reasons, each.reasons);
  if (!log.has("finished") && log.last_step && log.last_step < log.planned_steps) {
    found.reasons.push_back(fmt::format(
        "The log ends at step {} of {}. If the job is no longer writing, it hangs or was killed without a word.",
        *log.last_step, *log.planned_steps));
  }
  if (!log.failures.empty()) {
    const Evidence error = exam.evidence(log.failures[0].quote);
    found.notes.push_back(fmt::format("an error that the job outlived is at {}:{}", printable(error.file), error.line));
  }
  return found;
}

void add_job(const Examination& exam, Diagnosis& found) {
  const Scenario& scenario = exam.job->scenario();
  found.job = fmt::format("{} on {} x {} under {}", scenario.model.name, scenario.cluster.cards,
                          scenario.cluster.card.name, scenario.framework.name);
  for (const Contradiction& each : contradictions(exam.log, scenario)) {
    found.disagreements.push_back(fmt::format("{} is {} at {}:{}, and {} in the job", each.key, each.logged,
                                              printable(exam.log.files[each.quote.file]), each.quote.line,
                                              each.in_job));
  }
  const Names& inferred = exam.job->inferred();
  const auto sets_memory = [](const std::string& setting) { return setting.starts_with("cluster.hbm"); };
  if (!exam.job->assumes_card() && std::ranges::any_of(inferred, sets_memory))
    found.disagreements.push_back(fmt::format("the log's card has another size than {}", scenario.cluster.card.name));
  if (!inferred.empty()) found.notes.push_back(fmt::format("taken from the log: {}", fmt::join(inferred, ", ")));
  for (const std::string& sentence : unmodelled_sentences(scenario)) found.notes.push_back("not modelled: " + sentence);
}

Diagnosis examine(const Examination& exam) {
  std::optional<Diagnosis> failure = examine_failures(exam);
  const Diagnosis speed = examine_speed(exam);
  std::vector<std::pair<int, Diagnosis>> ranked;
  for (const auto& trend : {examine_non_finite(exam), examine_loss_scale(exam), examine_zero_loss(exam),
                            examine_spikes(exam), std::optional(speed)}) {
    if (!trend) continue;
    if (failure && failure->cause == trend->cause && trend->cause != "unknown") {
      merge_into(*failure, *trend);
    } else {
      ranked.emplace_back(precedence(*trend, false), *trend);
    }
  }
  if (failure) ranked.emplace_back(precedence(*failure, true), *failure);
  std::ranges::stable_sort(ranked, {}, &std::pair<int, Diagnosis>::first);
  const std::vector<Diagnosis> findings = mapped(ranked, &std::pair<int, Diagnosis>::second);

  Diagnosis found = findings[0].cause == "healthy" ? healthy(exam, findings) : findings[0];
  for (const Diagnosis& other : std::span(findings).subspan(1)) {
    if (other.cause == "healthy" || other.cause == "unknown" || (other.cause == "zero_loss" && found.cause == "nan"))
      continue;
    found.also.push_back(title_of(other.cause) + (other.step ? fmt::format(", from step {}", *other.step) : ""));
  }
  // The steps that fitted are not like the one that did not.
  if (found.figures.empty() && logs::find_memory_failure(exam.log) == nullptr) {
    found.figures = speed.figures;
    found.disagreements = chained(found.disagreements, speed.disagreements);
    found.notes = chained(found.notes, speed.notes);
  }
  add_advice(exam, found);
  if (exam.job != nullptr) add_job(exam, found);
  found.notes = chained(found.notes, exam.log.notes);
  if (!exam.log.numbers_steps)
    found.notes.emplace_back("the steps are not numbered, as the progress bar on standard error is missing");
  if (exam.log.is_thinned)
    found.notes.emplace_back(
        "of so many steps, the first, the last, those that stand out and an even sample were judged");
  return found;
}

}  // namespace

std::optional<LoggedJob> job_of(const logs::Log& log, const Names& files, const Names& overrides, Names& notes) {
  if (!LoggedJob::is_described(log, files, overrides)) return std::nullopt;
  try {
    return LoggedJob(log, files, overrides);
  } catch (const InputError& error) {
    const auto is_missing = [](const std::string& file) { return !std::filesystem::exists(file); };
    if (!overrides.empty() || std::ranges::any_of(files, is_missing)) throw;
    notes.push_back(fmt::format("the job was left out: {}", error.what()));
    return std::nullopt;
  }
}

}  // namespace diagnosis

Diagnosis diagnose(const Names& files, const Names& overrides) {
  Names log_files;
  Names job_files;
  for (const std::string& file : files) (logs::is_job_operand(file) ? job_files : log_files).push_back(file);
  if (log_files.empty())
    refuse("name the job's log, a folder of logs, or `-` for standard input{}",
           files.empty() ? "" : "; `shardlab estimate` takes a job alone");
  const ProgressStage stage("reading");
  const logs::Log log = logs::read_log(log_files);
  Names notes;
  const std::optional<LoggedJob> job = diagnosis::job_of(log, job_files, overrides, notes);
  Diagnosis found = diagnosis::examine({log, job ? &*job : nullptr});
  found.notes = chained(notes, found.notes);
  return found;
}

}  // namespace shardlab
