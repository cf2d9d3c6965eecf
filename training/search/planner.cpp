#include "training/search/planner.h"

#include <algorithm>
#include <queue>

#include "scenario/plan_change.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/ledger.h"
#include "training/predict/time/timeline.h"
#include "training/search/replays.h"

namespace shardlab::search {
namespace {

/// Candidates that advance at once. It is fixed, so that the work done is the same on any host.
constexpr std::size_t kRound = 16;
constexpr std::size_t kTriedForSmallest = 256;

int64_t with_margin(int64_t bytes, double margin) {
  return static_cast<int64_t>(static_cast<double>(bytes) * (1 - margin));
}

/// Before the communicators take their part.
int64_t card_bytes(const Scenario& scenario) {
  return scenario.cluster.card.usable_hbm_bytes - scenario.framework.memory.outside_bytes;
}

/// The stage that allocates most, and its bytes.
std::pair<int, int64_t> fullest_stage(const Program& program) {
  std::pair<int, int64_t> fullest;
  for (const int stage : stages_to_replay(program)) {
    if (const int64_t bytes = least_peak_bytes(program, stage); bytes > fullest.second) fullest = {stage, bytes};
  }
  return fullest;
}

bool offloads(const Offload& offload) { return offload.optimizer || offload.weights || offload.activations; }

}  // namespace

bool leaves_margin(const Estimate& estimate, double margin) {
  return estimate.fits && estimate.memory.peak_reserved <= with_margin(estimate.memory.budget, margin);
}

Planner::Planner(const Space& space, double margin, int threads)
    : space_(space), margin_(margin), probes_(space.scenario()), workers_(threads) {
  for (Plan& plan : space.frames()) frames_.push_back({std::move(plan)});
  const std::vector<PipelineSchedule> schedules = space.schedules();
  const std::vector<Recompute> modes = space.recompute_modes();
  workers_.for_each(frames_.size(), [&](std::size_t index) {
    Frame& frame = frames_[index];
    Plan plan = frame.plan;
    frame.least_s = std::numeric_limits<double>::infinity();
    for (const PipelineSchedule schedule : plan.pp == 1 ? std::vector{plan.schedule} : schedules) {
      for (const Recompute mode : modes) {
        plan.schedule = schedule;
        plan.recompute = mode;
        frame.least_s = std::min(frame.least_s, least_step_seconds(space.scenario(), plan, probes_.passes(plan)));
      }
    }
  });
  const auto axes = [](const Frame& frame) {
    return Layout{frame.plan.tp, frame.plan.cp, frame.plan.pp, frame.plan.ep};
  };
  has_one_layout_ = std::ranges::all_of(frames_, [&](const Frame& frame) { return axes(frame) == axes(frames_[0]); });
}

int Planner::list_branches(Frame& frame, bool offloading) {
  offloading = offloading && !space_.holds("plan.offload");
  std::optional<int>& count = frame.branch_count[offloading ? 1 : 0];
  if (count) return *count;
  Scenario trial = space_.with(frame.plan);
  Plan plan = trial.plan;
  if (offloading) {
    list_branches(frame, false);
  } else {
    const PassCosts& passes = probes_.passes(plan);
    for (const Pipeline& pipeline :
         space_.pipelines(plan, passes.tower_s / passes.layer.card_s(), passes.head.card_s() / passes.layer.card_s())) {
      apply(pipeline, plan);
      set_plan(trial, plan);
      frame.shapes.push_back({pipeline, Bounds(trial, plan)});
    }
  }
  const std::vector<Sharding> shardings = space_.shardings(frame.plan, offloading);
  for (Shape& shape : frame.shapes) {
    apply(shape.pipeline, plan);
    for (const Sharding& sharding : shardings) {
      if (offloading && !offloads(sharding.offload)) continue;
      apply(sharding, plan);
      std::vector<Ladder>& ladders = shape.ladders[sharding.offload.activations ? 1 : 0];
      if (ladders.empty()) ladders = space_.ladders(plan);
      for (const Ladder& ladder : ladders) {
        apply(ladder.front(), plan);
        set_plan(trial, plan);
        if (space_.obstacle_to(trial)) continue;
        frame.branches.push_back(
            {&shape.pipeline, &shape.bounds, &ladder, sharding, &probes_.passes(plan), &probes_.state(plan)});
      }
    }
  }
  return count.emplace(static_cast<int>(frame.branches.size()));
}

Plan Planner::plan_of(const Candidate& candidate) const {
  const Frame& frame = frames_[candidate.frame];
  const Branch& branch = frame.branches[candidate.branch];
  Plan plan = frame.plan;
  apply(*branch.pipeline, plan);
  apply(branch.sharding, plan);
  apply((*branch.ladder)[candidate.rung], plan);
  return plan;
}

Planner::Layout Planner::layout_of(const Candidate& candidate) const {
  const Frame& frame = frames_[candidate.frame];
  if (!has_one_layout_) return {frame.plan.tp, frame.plan.cp, frame.plan.pp, frame.plan.ep};
  if (candidate.branch < 0) return {};
  const Branch& branch = frame.branches[candidate.branch];
  return {frame.plan.micro_batch, branch.sharding.zero, branch.pipeline->vpp,
          static_cast<int>(branch.pipeline->schedule)};
}

void Planner::climb(Candidate from, const Query& query, std::vector<Candidate>& next) const {
  const Branch& branch = frames_[from.frame].branches[from.branch];
  const Ladder& ladder = *branch.ladder;
  if (from.rung == std::ssize(ladder)) return;
  const int64_t most_bytes = std::min(query.most_allocated_bytes, with_margin(card_bytes(space_.scenario()), margin_));
  Plan plan = plan_of(from);
  const auto rung = std::partition_point(ladder.begin() + from.rung, ladder.end(), [&](const Rung& each) {
    apply(each, plan);
    return branch.bounds->peak_bytes(plan, *branch.passes, *branch.state) > most_bytes;
  });
  if (rung == ladder.end()) return;
  apply(*rung, plan);
  const double score = score_of(plan, branch.bounds->step_seconds(plan, *branch.passes, *branch.state));
  next.push_back({std::max(from.score, score), from.frame, from.branch, static_cast<int>(rung - ladder.begin())});
}

void Planner::time(const Scenario& scenario, Trial& trial, const Query& query) const {
  if (trial.too_large || trial.step_s || trial.allocated_bytes > query.most_allocated_bytes) return;
  // A framework may refuse a higher rung than the one that its branch was checked with.
  trial.too_large = space_.obstacle_to(scenario).has_value();
  if (trial.too_large) return;
  const Program program = compile(scenario);
  const auto [stage, bytes] = fullest_stage(program);
  trial.allocated_bytes = bytes;
  trial.too_large = bytes > with_margin(budget_bytes(program, scenario.cluster, stage), margin_) ||
                    !fits_host(program, scenario.cluster);
  if (trial.too_large || trial.allocated_bytes > query.most_allocated_bytes) return;
  trial.step_s = time_step(program, Links(program, scenario.cluster)).step_s;
}

void Planner::replay(const std::vector<Candidate>& round) {
  std::vector<Trial*> trials;
  std::vector<Scenario> scenarios;
  for (const Candidate& candidate : round) {
    if (!candidate.timed) continue;
    Trial& trial = trials_.at(candidate.id());
    if (trial.too_large || trial.estimate) continue;
    trials.push_back(&trial);
    scenarios.push_back(space_.with(plan_of(candidate)));
  }
  const std::vector<std::optional<Estimate>> estimates = estimate_those_that_fit(scenarios, workers_);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const std::optional<Estimate>& estimate = estimates[i];
    trials[i]->too_large = !estimate || !leaves_margin(*estimate, margin_);
    if (!trials[i]->too_large) trials[i]->estimate = estimate;
  }
}

std::vector<Planner::Candidate> Planner::advance(Candidate candidate, Trial* trial, const Query& query) {
  std::vector<Candidate> next;
  if (candidate.branch < 0) {
    const int count = list_branches(frames_[candidate.frame], query.offloading);
    for (candidate.branch = 0; candidate.branch < count; ++candidate.branch) climb(candidate, query, next);
    return next;
  }
  const Scenario scenario = space_.with(plan_of(candidate));
  if (!candidate.timed) time(scenario, *trial, query);
  if (trial->too_large || trial->allocated_bytes > query.most_allocated_bytes) {
    ++candidate.rung;
    climb(candidate, query, next);
  } else if (!candidate.timed) {
    candidate.score = score_of(scenario.plan, trial->step_s.value_or(0));
    candidate.timed = true;
    next.push_back(candidate);
  }
  return next;
}

std::vector<Found> Planner::fastest(const Query& query) {
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  for (int frame = 0; frame < std::ssize(frames_); ++frame) queue.push({frames_[frame].least_s, frame});
  std::set<Layout> settled;
  std::vector<Found> found;
  while (!queue.empty() && std::ssize(found) < query.count) {
    // A round has candidates at one stage of their way. Timed ones must each be wanted, should they fit.
    std::vector<Candidate> round;
    std::vector<Trial*> trials;
    for (; !queue.empty() && round.size() < kRound; queue.pop()) {
      const Candidate& top = queue.top();
      if (settled.contains(layout_of(top))) continue;
      const auto is_rival = [&](const Candidate& other) { return layout_of(other) == layout_of(top); };
      if (!round.empty() && top.timed != round[0].timed) break;
      if (top.timed && (std::ssize(round) + std::ssize(found) == query.count || std::ranges::any_of(round, is_rival))) {
        break;
      }
      round.push_back(top);
      trials.push_back(top.branch < 0 ? nullptr : &trials_[top.id()]);
    }
    replay(round);
    std::vector<std::vector<Candidate>> next(round.size());
    workers_.for_each(round.size(), [&](std::size_t i) { next[i] = advance(round[i], trials[i], query); });
    for (std::size_t i = 0; i < round.size(); ++i) {
      for (const Candidate& candidate : next[i]) queue.push(candidate);
      if (!round[i].timed || trials[i]->too_large) continue;
      settled.insert(layout_of(round[i]));
      found.push_back({plan_of(round[i]), trials[i]->estimate.value_or(Estimate{})});
    }
  }
  std::ranges::stable_sort(found, {}, [](const Found& each) { return each.estimate.step_s; });
  return found;
}

std::optional<Found> Planner::smallest() {
  std::vector<int> counts(frames_.size());
  workers_.for_each(frames_.size(), [&](std::size_t frame) { counts[frame] = list_branches(frames_[frame], true); });
  std::vector<Candidate> tops;
  for (int frame = 0; frame < std::ssize(frames_); ++frame) {
    for (int index = 0; index < counts[frame]; ++index) {
      const Branch& branch = frames_[frame].branches[index];
      Candidate& top = tops.emplace_back(Candidate{0, frame, index, static_cast<int>(branch.ladder->size()) - 1});
      const Plan plan = plan_of(top);
      // Of equal bounds, the plan whose layers each save least has the least at work, too.
      top.score = static_cast<double>(branch.bounds->peak_bytes(plan, *branch.passes, *branch.state)) +
                  branch.passes->saved.bytes;
    }
  }
  if (tops.empty()) return std::nullopt;
  std::ranges::sort(tops, [](const Candidate& first, const Candidate& second) { return second > first; });
  std::vector<int64_t> bytes(std::min(tops.size(), kTriedForSmallest));
  workers_.for_each(bytes.size(),
                    [&](std::size_t i) { bytes[i] = fullest_stage(compile(space_.with(plan_of(tops[i])))).second; });
  for (std::size_t i = 0; i < bytes.size(); ++i) trials_[tops[i].id()].allocated_bytes = bytes[i];
  const Scenario scenario = space_.with(plan_of(tops[std::ranges::min_element(bytes) - bytes.begin()]));
  const Program program = compile(scenario);
  return Found{scenario.plan, estimate_program(scenario, program, Links(program, scenario.cluster))};
}

void Planner::for_each_plan(bool offloading, const std::function<void(const Plan&, double, int64_t)>& visit) {
  for (int index = 0; index < std::ssize(frames_); ++index) {
    Frame& frame = frames_[index];
    const int count = list_branches(frame, offloading);
    for (Candidate each{0, index, 0}; each.branch < count; ++each.branch) {
      const Branch& branch = frame.branches[each.branch];
      for (each.rung = 0; each.rung < std::ssize(*branch.ladder); ++each.rung) {
        const Plan plan = plan_of(each);
        visit(plan, std::max(frame.least_s, branch.bounds->step_seconds(plan, *branch.passes, *branch.state)),
              branch.bounds->peak_bytes(plan, *branch.passes, *branch.state));
      }
    }
  }
}

int64_t Planner::considered() const {
  int64_t count = 0;
  for (const Frame& frame : frames_) {
    count += frame.branch_count[0] ? 0 : 1;
    for (const Branch& branch : frame.branches) count += std::ssize(*branch.ladder);
  }
  return count;
}

}  // namespace shardlab::search
