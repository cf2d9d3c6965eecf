#include "training/predict/remedies.h"

#include <algorithm>
#include <span>
#include <utility>

#include "scenario/files/usual_framework.h"
#include "scenario/plan_change.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/rules.h"
#include "training/compile/compile.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/memory_replay.h"
#include "training/predict/memory/sure_verdict.h"
#include "training/predict/remedy_levers.h"
#include "training/predict/time/timeline.h"
#include "training/predict/workers.h"

namespace shardlab {
namespace {

constexpr std::size_t kRemediesShown = 4;
/// Of those, with another tp or pp. That takes a converted checkpoint, so it must not crowd out the others.
constexpr std::size_t kLayoutsShown = 2;
constexpr int kMostCardDoublings = 8;

/// The job with some changes made.
struct Changed {
  Scenario scenario;
  Names settings;

  [[nodiscard]] Changed with(const Change& change) const {
    Changed next = *this;
    change.apply(next.scenario);
    set_plan(next.scenario, std::exchange(next.scenario.plan, scenario.plan));
    next.settings.insert(next.settings.end(), change.settings.begin(), change.settings.end());
    return next;
  }
};

bool can_start(const Scenario& scenario) { return !launch_fault(scenario) && is_valid(scenario); }

/// A changed scenario whose tensors fit. Whether the allocator can place them takes a replay.
struct Candidate {
  Remedy remedy;
  Cluster cluster;
  Program program;
  bool fits = false;
};

std::optional<Candidate> consider(const Changed& job) {
  const Scenario& scenario = job.scenario;
  if (!can_start(scenario)) return std::nullopt;
  Program program = compile(scenario);
  const std::optional<Cluster> sure = cluster_with_room_left(scenario);
  Cluster cluster = sure.value_or(scenario.cluster);
  if (!may_fit(program, cluster)) return std::nullopt;
  Remedy remedy{job.settings};
  // Such a job is answered only without those settings, once it fits.
  for (const Unmodelled& each : scenario.unmodelled) {
    if (sure || each.ignored || each.difference != Difference::more_memory) continue;
    remedy.settings.push_back("ignore=" + each.bare_name());
  }
  if (const Framework& own = scenario.framework; !own.is_named && usual_framework(scenario) != own.name) {
    remedy.settings.push_back("plan.framework=" + own.name);
  }
  return Candidate{std::move(remedy), std::move(cluster), std::move(program)};
}

/// Whether the job's tensors fit with every lever as far as it will go. If not, no fewer changes can do.
bool has_hope(Changed job) {
  for (const Lever& lever : levers_for(job.scenario)) {
    const auto furthest = std::find_if(lever.rbegin(), lever.rend(), [&](const Change& change) {
      const Scenario trial = job.with(change).scenario;
      return adds_no_launch_fault(job.scenario, trial) && is_valid(trial);
    });
    if (furthest != lever.rend()) job = job.with(*furthest);
  }
  return consider(job).has_value();
}

/// Lists every way to add `more` changes from `levers`.
void list_combinations(const Changed& job, std::span<const Lever> levers, std::size_t more,
                       std::vector<Changed>& listed) {
  if (more == 0) return listed.push_back(job);
  for (std::size_t lever = 0; lever < levers.size(); ++lever) {
    for (const Change& change : levers[lever]) {
      list_combinations(job.with(change), levers.subspan(lever + 1), more - 1, listed);
    }
  }
}

/// Fastest first.
std::vector<Candidate> timed_candidates(const std::vector<Changed>& jobs, Workers& workers) {
  std::vector<std::optional<Candidate>> considered(jobs.size());
  workers.for_each(jobs.size(), [&](std::size_t i) {
    std::optional<Candidate>& each = considered[i] = consider(jobs[i]);
    if (each) each->remedy.step_s = time_step(each->program, Links(each->program, each->cluster)).step_s;
  });
  std::vector<Candidate> candidates;
  for (std::optional<Candidate>& each : considered) {
    if (each) candidates.push_back(std::move(*each));
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& each) { return each.remedy.step_s; });
  return candidates;
}

std::vector<Remedy> first_that_fit(std::vector<Candidate> candidates, std::size_t count, Workers& workers) {
  std::vector<Remedy> found;
  // As many are replayed at once as could still be shown.
  for (std::span rest(candidates); !rest.empty() && found.size() < count;) {
    const std::span batch = rest.first(std::min(rest.size(), count - found.size()));
    rest = rest.subspan(batch.size());
    workers.for_each(batch.size(), [&](std::size_t i) {
      MemoryReplay replay(batch[i].program, batch[i].cluster);
      batch[i].fits = !replay.reach_steady_state();
      batch[i].remedy.peak_reserved_bytes = replay.summary().peak_reserved;
    });
    for (Candidate& each : batch) {
      if (each.fits) found.push_back(std::move(each.remedy));
    }
  }
  return found;
}

/// Up to `count` of the remedies that add the fewest changes to one of `starts`.
std::vector<Remedy> smallest_remedies(const std::vector<Changed>& starts, std::size_t count, Workers& workers) {
  std::vector<std::optional<std::vector<Lever>>> levers(starts.size());
  workers.for_each(starts.size(), [&](std::size_t i) {
    if (has_hope(starts[i])) levers[i] = levers_for(starts[i].scenario);
  });
  for (std::size_t more = 0;; ++more) {
    std::vector<Changed> jobs;
    for (std::size_t i = 0; i < starts.size(); ++i) {
      if (const auto& own = levers[i]) list_combinations(starts[i], *own, more, jobs);
    }
    if (jobs.empty()) return {};
    std::erase_if(jobs, [](const Changed& job) { return job.settings.empty(); });
    std::vector<Remedy> found = first_that_fit(timed_candidates(jobs, workers), count, workers);
    if (!found.empty()) return found;
  }
}

/// Under the job's own layout, and under wider ones.
std::vector<Remedy> remedies_from(const Changed& job, Workers& workers) {
  std::vector<Changed> layouts;
  for (const Change& change : layout_changes(job.scenario)) layouts.push_back(job.with(change));
  std::vector<Remedy> wider = smallest_remedies(layouts, kLayoutsShown, workers);
  std::vector<Remedy> found = smallest_remedies({job}, kRemediesShown - wider.size(), workers);
  std::ranges::move(wider, std::back_inserter(found));
  std::ranges::stable_sort(found, {}, &Remedy::step_s);
  return found;
}

}  // namespace

std::vector<Remedy> find_remedies(const Scenario& scenario) {
  const Changed job{scenario};
  Workers workers;
  std::vector<Remedy> found = remedies_from(job, workers);
  if (found.empty() && !scenario.plan.offload.optimizer) {
    found = remedies_from(job.with(optimizer_to_host(scenario.plan)), workers);
  }
  for (int doublings = 1; found.empty() && doublings <= kMostCardDoublings; ++doublings) {
    found = remedies_from(job.with(more_cards(scenario, scenario.cluster.cards << doublings)), workers);
  }
  return found;
}

}  // namespace shardlab
