#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "core/lists.h"
#include "core/watched_work.h"
#include "logs/read_log.h"
#include "training/diagnose/compare/settings.h"
#include "training/diagnose/compare/shape.h"
#include "training/diagnose/diagnose.h"

namespace shardlab {
namespace diagnosis {
namespace {

constexpr double kBf16Roundoff = 0x1p-8;
/// Products in fp32 may run in TF32 or HF32, which round so.
constexpr double kFp32Roundoff = 0x1p-11;

struct Run {
  Run(const LoggedRun& files, const char* letter, Names& notes) : log(logs::read_log(files.logs)) {
    name = files.logs[0] == "-" ? log.files[0] : files.logs[0];
    if (std::ranges::none_of(log.steps, [](const logs::Step& step) { return step.loss || step.omits_loss; }))
      refuse("{}: has no line with a training loss; `shardlab diagnose` may say why", printable(name));
    Names own = log.notes;
    job = job_of(log, files.job, {}, own);
    for (const std::string& note : own) notes.push_back(fmt::format("{}: {}", letter, note));
  }

  [[nodiscard]] bool is_fp32() const { return job && job->scenario().precision.dtype == DType::fp32; }

  std::string name;
  logs::Log log;
  std::optional<LoggedJob> job;
};

std::optional<RelativeError> error_of(const StepPairs& pairs,
                                      const std::function<std::optional<double>(const StepPair&)>& gap) {
  RelativeError error;
  double count = 0;
  for (const StepPair& pair : pairs) {
    const std::optional<double> own = gap(pair);
    if (!own) continue;
    error.mean += std::abs(*own);
    if (++count == 1 || std::abs(*own) > error.worst) error = {error.mean, std::abs(*own), pair.step()};
  }
  if (count == 0) return std::nullopt;
  error.mean /= count;
  return error;
}

ComparedStep compared(const StepPair& pair) {
  const auto value = [](const std::optional<logs::Printed>& figure) { return figure ? figure->value : NAN; };
  return {pair.step(),    value(pair.a.loss), value(pair.b.loss), value(pair.a.grad_norm), value(pair.b.grad_norm),
          pair.loss_noise};
}

Comparison compare_runs(const Run& a, const Run& b, Names notes) {
  StepPairs pairs = align(a.log, b.log, notes);
  if (pairs.empty()) {
    refuse("the logs share no step: {} has {} to {}, and {} has {} to {}", printable(a.name),
           a.log.steps.front().number, a.log.steps.back().number, printable(b.name), b.log.steps.front().number,
           b.log.steps.back().number);
  }
  add_noise(pairs, a.is_fp32() && b.is_fp32() ? kFp32Roundoff : kBf16Roundoff);
  Comparison found{.name_a = a.name,
                   .name_b = b.name,
                   .description = "Every step is within the noise of rounding.",
                   .steps = mapped(pairs, compared),
                   .loss_error = error_of(pairs, &StepPair::loss_gap),
                   .grad_norm_error = error_of(pairs,
                                               [](const StepPair& pair) {
                                                 return pair.norm_gap() ? std::optional(std::expm1(*pair.norm_gap()))
                                                                        : std::nullopt;
                                               }),
                   .step_s_a = steady_step_s(a.log),
                   .step_s_b = steady_step_s(b.log),
                   .notes = std::move(notes)};
  if (a.job && b.job) found.settings = differing_settings(a.job->scenario(), b.job->scenario());
  if (a.job.has_value() != b.job.has_value())
    found.notes.push_back(fmt::format("the settings are not compared, as only {}'s job is known", a.job ? "A" : "B"));
  const std::optional<Departure> departure = first_departure(pairs);
  if (!departure && !found.loss_error)
    refuse("no step has a finite loss in both logs; `shardlab diagnose` may say why");
  const auto both_dead =
      std::ranges::find_if(pairs, [](const StepPair& pair) { return is_dead(pair.a) && is_dead(pair.b); });
  if (both_dead != pairs.end()) found.notes.push_back(fmt::format("both runs are NaN at step {}", both_dead->step()));
  if (!departure) {
    const auto is_outside = [](const StepPair& pair) {
      return std::abs(pair.loss_gap().value_or(0)) > pair.loss_noise;
    };
    if (std::ranges::any_of(pairs, is_outside))
      found.description = "A few lone steps leave the noise of rounding, and the next ones return to it.";
    return found;
  }
  const StepPair& at = pairs[departure->index];
  const Shape shape = shape_of(pairs, *departure, a.log, b.log);
  found.differs = true;
  found.step = at.step();
  found.shape = shape.name;
  found.description = shape.description;
  found.suspects = suspects_for(shape, found.settings);
  found.evidence = {Examination{a.log}.evidence(at.a), Examination{b.log}.evidence(at.b)};
  return found;
}

}  // namespace
}  // namespace diagnosis

Comparison compare(const LoggedRun& a, const LoggedRun& b) {
  if (a.logs.empty() || b.logs.empty()) refuse("name two logs: the run that is trusted, and the one to check");
  if (std::ranges::count(a.logs, "-") > 0 && std::ranges::count(b.logs, "-") > 0)
    refuse("only one log can be standard input");
  const ProgressStage stage("reading");
  Names notes;
  const diagnosis::Run run_a(a, "A", notes);
  const diagnosis::Run run_b(b, "B", notes);
  return diagnosis::compare_runs(run_a, run_b, std::move(notes));
}

}  // namespace shardlab
