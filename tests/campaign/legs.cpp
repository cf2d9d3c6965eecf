#include "tests/campaign/legs.h"

#include <nlohmann/json.hpp>

#include "training/checkpoint/saved_keys.h"
#include "training/resilience/supervised_run.h"

namespace shardlab::campaign {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Line, step, kind, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Leg, lines, notes, status, error, digest, resumed_step, was_stopped, saved_step,
                                   lines_when_saved)

namespace {

constexpr const char* kInternalError = "internal error";

struct Crash {};

/// Writes down what a run reports, and breaks it off when that is due.
class Recorder {
 public:
  Recorder(Leg& leg, const LegOptions& options) : leg_(leg), options_(options) {}

  RunOptions run_options() {
    RunOptions run{.on_step = [this](const StepRecord& step) { record(step); },
                   .on_event = [this](const Event& event) { record(event); },
                   .should_stop = [this] { return ++steps_done_ == options_.stop_after_steps; },
                   .resume = options_.resume};
    if (options_.is_observed) run.on_attempt = [](const ObservedAttempt&) {};
    return run;
  }

 private:
  void record(const StepRecord& step) {
    add({step.step, "step",
         fmt::format("loss {} norm {} lr {} scale {} skipped {} in {} s", step.loss, step.grad_norm, step.lr,
                     step.loss_scale, step.skipped, step.step_s)});
  }

  void record(const Event& event) {
    if (event.kind == "note") return leg_.notes.push_back(event.message);
    if (event.kind == "resumed") {
      leg_.resumed_step = event.step;
      return;
    }
    leg_.was_stopped |= event.kind == "stopped";
    if (event.kind == "checkpoint") {
      leg_.saved_step = event.step;
      leg_.lines_when_saved = leg_.lines.size() + (leg_.was_stopped ? 0 : 1);
    }
    if (!leg_.was_stopped)
      add({event.step, event.kind, fmt::format("card {}, {}", event.card.value_or(-1), event.message)});
  }

  void add(Line line) {
    leg_.lines.push_back(std::move(line));
    if (leg_.lines.size() == options_.crash_after_lines) throw Crash();
  }

  Leg& leg_;
  const LegOptions& options_;
  int steps_done_ = 0;
};

RunResult run_job(Processes& processes, const Settings& job, const LegOptions& options, Recorder& recorder) {
  const auto load_with = [&](const Settings& more) {
    Scenario loaded = scenario_of(job + more);
    loaded.checkpoint.dir = options.dir;
    return loaded;
  };
  Scenario scenario = load_with({});
  // Each rank looks for the saved keys by itself, and only the command line brings ranks together after an error there.
  std::shared_ptr<StorageWatch> watch = options.watch && processes.count() == 1 ? options.watch() : nullptr;
  if (options.resume) {
    if (const Settings saved = overrides_to_resume(scenario, load_with); !saved.empty()) scenario = load_with(saved);
  }
  if (options.watch && processes.count() > 1) watch = options.watch();
  return run_supervised(scenario, processes, recorder.run_options());
}

Leg run_in(Processes& processes, const Settings& job, const LegOptions& options) {
  Leg leg;
  Recorder recorder(leg, options);
  try {
    const RunResult result = run_job(processes, job, options, recorder);
    leg.status = name_of(result.status);
    leg.digest = result.weights_digest;
  } catch (const Crash&) {
    leg.status = "crashed";
  } catch (const std::exception& error) {
    // What the library throws has no word of what the run was doing.
    const bool is_worded =
        dynamic_cast<const InputError*>(&error) != nullptr || typeid(error) == typeid(std::runtime_error);
    leg.status = is_worded && options.watch ? "error" : kInternalError;
    leg.error = error.what();
  }
  return leg;
}

}  // namespace

void Bench::on_rank_zero(const std::function<void()>& work) {
  std::string violation;
  try {
    if (processes.rank() == 0) work();
  } catch (const std::exception& error) {
    violation = error.what();
  }
  violation = processes.share(violation).front();
  expect(violation.empty(), "{}", violation);
}

bool Leg::has_note(std::string_view part) const {
  return std::ranges::any_of(notes, [&](const std::string& note) { return note.find(part) != std::string::npos; });
}

Leg run_leg(Bench& bench, const Settings& job, const LegOptions& options) {
  std::string own;
  if (options.on_every_rank || bench.processes.rank() == 0) {
    const nlohmann::json leg = run_in(options.on_every_rank ? bench.processes : *single_process(), job, options);
    own = leg.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  const Names by_rank = bench.processes.share(own);
  for (const std::string& other : by_rank) {
    expect(other.empty() || other == by_rank.front(), "two ranks report different things:\n{}\n{}", by_rank.front(),
           other);
  }
  Leg leg = nlohmann::json::parse(by_rank.front());
  expect(leg.status != kInternalError, "the run threw: {}", leg.error);
  return leg;
}

}  // namespace shardlab::campaign
