#include "training/search/planner.h"

#include <algorithm>
#include <boost/range/irange.hpp>
#include <queue>

#include "core/watched_work.h"
#include "scenario/plan_layers.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/least_memory.h"
#include "training/predict/memory/memory_tracker.h"
#include "training/predict/time/timeline.h"
#include "training/search/replays.h"

namespace shardlab::search {
namespace {

/// Candidates that advance at once. It is fixed, so that the work done is the same on any host.
constexpr std::size_t kRound = 16;
constexpr std::size_t kTriedForSmallest = 256;

/// Most plans that are compiled do not fit, and a long pipelined step is slow to write out. One that just fills the
/// pipeline holds no more.
std::optional<Scenario> with_short_step(const Scenario& scenario) {
  constexpr int kLongStep = 2048;  // passes of all stages
  const Plan& plan = scenario.plan;
  const int64_t enough = int64_t{2} * plan.pp;
  if (scenario.train.is_ragged() || (scenario.micro_batches() - enough) * plan.pp * chunks_per_stage(plan) < kLongStep)
    return std::nullopt;
  Scenario shorter = scenario;
  shorter.train.global_batch = enough * scenario.replicas() * plan.micro_batch;
  return shorter;
}

}  // namespace

int64_t bytes_into_margin(const MemoryBytes& memory, double margin) {
  return memory.peak_reserved - with_margin(memory.budget, margin);
}

bool leaves_margin(const Estimate& estimate, double margin) {
  return estimate.fits && bytes_into_margin(estimate.memory, margin) <= 0;
}

Planner::Evaluation Planner::weigh(const Program& program) const {
  const Cluster& cluster = space_.scenario().cluster;
  const auto [stage, bytes] = least_peaks(program).front();
  const int64_t room_bytes = with_margin(budget_bytes(program, cluster, stage), margin_);
  return {.allocated_bytes = bytes,
          .room_bytes = room_bytes,
          .is_ruled_out = bytes > room_bytes || !fits_host(program, cluster)};
}

void Planner::compile_and_time(const Scenario& scenario, Evaluation& evaluation, const Query& query) const {
  const auto is_out = [&] { return evaluation.is_ruled_out || evaluation.excess_bytes(query) > 0; };
  if (is_out() || evaluation.step_s) return;
  // A framework may refuse a higher level of recompute than the one that the group was checked with.
  evaluation.is_ruled_out = space_.obstacle_to(scenario).has_value();
  if (is_out()) return;
  if (const std::optional<Scenario> shorter = with_short_step(scenario)) evaluation = weigh(compile(*shorter));
  if (is_out()) return;
  const Program program = compile(scenario);
  evaluation = weigh(program);
  if (!is_out()) evaluation.step_s = time_step(program, tree_.links(scenario.plan, program)).step_s;
}

/// The bounds leave out what a pass holds for a moment, such as the logits, and so may admit dozens of levels that do
/// not fit. They do tell how much a level saves, which says where to look. A level that is too large rules out all
/// before it.
int Planner::next_level(Node node, const Query& query) {
  const int64_t excess_bytes = evaluations_.at(node).excess_bytes(query);
  const int next = node.level + 1;
  if (excess_bytes <= 0) return next;
  const std::optional<Node> likely = tree_.first_within(node.at_level(next), tree_.least_bytes(node) - excess_bytes);
  const int end = likely ? likely->level : tree_.levels(node);
  const auto is_too_large = [&](int level) {
    const Scenario scenario = space_.with(tree_.plan_of(node.at_level(level)));
    const bool exceeds = weigh(compile(with_short_step(scenario).value_or(scenario))).excess_bytes(query) > 0;
    passed_over_ += exceeds ? 1 : 0;
    return exceeds;
  };
  if (end <= next + 1) return next;
  if (is_too_large(end - 1)) return end;
  const auto between = boost::irange(next, end - 1);
  return next + static_cast<int>(std::partition_point(between.begin(), between.end(), is_too_large) - between.begin());
}

void Planner::replay_memory(const std::vector<Candidate>& round) {
  std::vector<Evaluation*> open;
  std::vector<Scenario> scenarios;
  for (const Candidate& candidate : round) {
    if (!candidate.timed) continue;
    Evaluation& evaluation = evaluations_.at(candidate.node);
    if (evaluation.is_ruled_out || evaluation.estimate) continue;
    open.push_back(&evaluation);
    scenarios.push_back(space_.with(tree_.plan_of(candidate.node)));
  }
  const std::vector<std::optional<Estimate>> estimates = estimate_those_that_fit(scenarios, margin_, workers_);
  for (std::size_t i = 0; i < open.size(); ++i) {
    open[i]->estimate = estimates[i];
    open[i]->is_ruled_out = !estimates[i];
  }
}

std::vector<Planner::Candidate> Planner::advance(const Candidate& candidate, const Query& query) {
  const Scenario& job = space_.scenario();
  const int64_t card_bytes = job.cluster.card.usable_hbm_bytes - job.framework.memory.outside_bytes;
  const int64_t most_bytes = std::min(query.most_allocated_bytes, with_margin(card_bytes, margin_));
  std::vector<Candidate> next;
  const auto add_first_that_may_fit = [&](Node from) {
    const std::optional<Node> first = tree_.first_within(from, most_bytes);
    if (!first) return;
    next.push_back({std::max(candidate.score, score_of(tree_.plan_of(*first), tree_.least_seconds(*first))), *first});
  };
  Node node = candidate.node;
  if (node.pipeline < 0) {
    for (node.pipeline = tree_.pipelines(node); node.pipeline-- > 0;)
      next.push_back({std::max(candidate.score, tree_.least_seconds(node)), node});
    return next;
  }
  if (node.group < 0) {
    for (node.group = tree_.groups(node, query.offloading); node.group-- > 0;) add_first_that_may_fit(node);
    return next;
  }
  const Scenario scenario = space_.with(tree_.plan_of(candidate.node));
  Evaluation& evaluation = evaluations_.at(candidate.node);
  if (!candidate.timed) compile_and_time(scenario, evaluation, query);
  if (evaluation.is_ruled_out || evaluation.excess_bytes(query) > 0) {
    add_first_that_may_fit(node.at_level(next_level(node, query)));
  } else if (!candidate.timed) {
    next.push_back({score_of(scenario.plan, evaluation.step_s.value_or(0)), candidate.node, true});
  }
  return next;
}

std::vector<Found> Planner::fastest(const Query& query) {
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue;
  for (int layout = 0; layout < tree_.layouts(); ++layout) queue.push({tree_.least_seconds({layout}), {layout}});
  std::set<Tree::Family> settled;
  std::vector<Found> found;
  while (!queue.empty() && std::ssize(found) < query.count) {
    // A round's candidates are all timed, or none is. Replays are slow, so it takes only timed ones that
    // would be listed if they fit.
    std::vector<Candidate> round;
    for (; !queue.empty() && round.size() < kRound; queue.pop()) {
      const Candidate& top = queue.top();
      const Tree::Family family = tree_.family_of(top.node);
      if (settled.contains(family)) continue;
      const auto is_rival = [&](const Candidate& other) { return tree_.family_of(other.node) == family; };
      if (!round.empty() && top.timed != round[0].timed) break;
      if (top.timed && (std::ssize(round) + std::ssize(found) == query.count || std::ranges::any_of(round, is_rival))) {
        break;
      }
      round.push_back(top);
      if (top.node.group >= 0) evaluations_.try_emplace(top.node);  // here, since the threads must not insert
    }
    advance_progress("searching", std::ssize(round));
    replay_memory(round);
    std::vector<std::vector<Candidate>> next(round.size());
    workers_.for_each(round.size(), [&](std::size_t i) { next[i] = advance(round[i], query); });
    for (std::size_t i = 0; i < round.size(); ++i) {
      for (const Candidate& candidate : next[i]) queue.push(candidate);
      const Node node = round[i].node;
      if (!round[i].timed || evaluations_.at(node).is_ruled_out) continue;
      settled.insert(tree_.family_of(node));
      found.push_back({tree_.plan_of(node), evaluations_.at(node).estimate.value_or(Estimate{})});
    }
  }
  std::ranges::stable_sort(found, {}, [](const Found& each) { return each.estimate.step_s; });
  return found;
}

std::optional<Found> Planner::smallest() {
  const auto layers = static_cast<double>(space_.scenario().model.layers);
  std::vector<Candidate> leanest;
  for (const Node group : tree_.every_group(true, workers_)) {
    const Node node = group.at_level(tree_.levels(group) - 1);
    // The bound leaves out the layer that is running, which holds all its activations whatever the plan saves.
    leanest.push_back({static_cast<double>(tree_.least_bytes(node)) + tree_.activation_bytes(node) / layers, node});
  }
  if (leanest.empty()) return std::nullopt;
  std::ranges::sort(leanest, std::less<>());
  const auto scenario_of = [&](std::size_t i) { return space_.with(tree_.plan_of(leanest[i].node)); };
  std::vector<int64_t> bytes(std::min(leanest.size(), kTriedForSmallest));
  workers_.for_each(bytes.size(),
                    [&](std::size_t i) { bytes[i] = least_peaks(compile(scenario_of(i))).front().bytes; });
  for (std::size_t i = 0; i < bytes.size(); ++i) evaluations_[leanest[i].node].allocated_bytes = bytes[i];
  const Scenario scenario = scenario_of(std::ranges::min_element(bytes) - bytes.begin());
  const Program program = compile(scenario);
  return Found{scenario.plan, estimate_program(scenario, program, Links(program, scenario.cluster))};
}

}  // namespace shardlab::search
