#include "app/python/training.h"

#include <mutex>

#include "app/python/signals.h"
#include "app/report/html/pages.h"
#include "app/report/json/json_parts.h"
#include "app/report/text/run_text.h"
#include "collectives/transport/processes.h"
#include "core/errors.h"
#include "training/run/compiled_job.h"

namespace shardlab::python {
namespace {

/// MPI starts only once in a process, so every run shares it.
struct Launch {
  std::mutex in_use;
  std::unique_ptr<Processes> processes;
  bool has_ended = false;
};

Launch& launch() {
  static auto* const only = new Launch;  // never destroyed, since MPI's own exit handlers may have run by then
  return *only;
}

void require_same_job(const Inputs& inputs, Processes& processes) {
  const std::vector<std::string> jobs =
      processes.share(report::json_text(Json::array({inputs.sources, inputs.overrides, inputs.texts})));
  if (std::ranges::count(jobs, jobs.front()) < std::ssize(jobs))
    refuse("under mpirun the ranks train one job together, so each must call run() with the same arguments");
}

RunResult run_on_every_rank(const Inputs& inputs, const Job& job, RunOptions options) {
  Launch& shared = launch();
  const std::unique_lock lock(shared.in_use, std::try_to_lock);
  if (!lock) refuse("under mpirun only one run can go on at a time");
  if (shared.has_ended) throw std::runtime_error("an earlier run's error has ended MPI, which cannot start again");
  if (!shared.processes) shared.processes = launched_processes();
  options.processes = shared.processes.get();
  // The other ranks may be waiting for this one, and hear of its failure only as it concludes.
  const auto conclude = [&](const std::optional<Failure>& own) {
    std::optional<Failure> first = shared.processes->conclude(own);
    shared.processes.reset();
    shared.has_ended = true;
    return first;
  };
  try {
    require_same_job(inputs, *shared.processes);
    return job.run(options);
  } catch (const StoppedByPeer&) {
    const Failure cause = conclude(std::nullopt).value();
    if (cause.exit_status == 2) throw InputError(cause.message);
    throw std::runtime_error(cause.message);
  } catch (const std::exception& error) {
    conclude(Failure{dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1, error.what()});
    throw;
  }
}

}  // namespace

Answer run_job(const Inputs& inputs, bool resume, nb::handle on_step, nb::handle on_progress) {
  Callbacks callbacks(on_progress);
  return callbacks.run_released([&] {
    const auto began = std::chrono::steady_clock::now();
    const auto texts = inputs.open_texts();
    std::optional<ProgressWatch> until_training(std::in_place, std::bind_front(&Callbacks::report, &callbacks));
    const Job job = Job::load(inputs.sources, inputs.overrides).for_run(resume);
    Estimate estimate;
    const RunOptions options{.on_start =
                                 [&](const Estimate& full_size, const std::optional<Miniature>& /*miniature*/) {
                                   estimate = full_size;
                                   until_training.reset();
                                 },
                             .on_step =
                                 [&](const StepRecord& record) {
                                   callbacks.report({"training", record.step, job.scenario().train.steps});
                                   callbacks.call([&] { on_step(report::json_text(record).c_str()); });
                                 },
                             .should_stop = [&] { return callbacks.has_raised(); },
                             .resume = resume};
    const bool is_launched = launched_rank().has_value();
    const RunResult result = is_launched ? run_on_every_rank(inputs, job, options) : job.run(options);
    const int processes = is_launched ? launch().processes->count() : 1;
    const double elapsed_s = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    return Answer{
        report::run_json(job.scenario(), result),
        [=](report::Verbosity verbosity) {
          const report::RunText text(job.scenario(), estimate, result.miniature);
          return text.header(verbosity) + text.summary(result, processes, elapsed_s);
        },
        [=] { return report::run_page(job.scenario(), job.estimate(), picture_step(job.scenario()), result); }};
  });
}

void end_processes() { launch().processes.reset(); }

}  // namespace shardlab::python
