#include "training/predict/remedies.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "core/errors.h"
#include "scenario/launches.h"
#include "scenario/load.h"
#include "scenario/plan_layers.h"
#include "training/compile/compile.h"
#include "training/predict/least_memory.h"
#include "training/predict/memory_replay.h"
#include "training/predict/timeline.h"
#include "training/predict/workers.h"

namespace shardlab {
namespace {

constexpr std::size_t kRemediesShown = 4;
constexpr int kMostCardDoublings = 8;

struct Change {
  std::string setting;
  std::function<void(Scenario&)> apply;
};

/// Other values of one key, the one that saves the most last.
using Lever = std::vector<Change>;

Lever zero_lever(const Plan& plan) {
  Lever lever;
  for (int stage = plan.zero + 1; stage <= 3; ++stage) {
    lever.push_back({fmt::format("plan.zero={}", stage), [=](Scenario& job) {
                       job.load.weights = load_mode_under(job, {.zero = stage});
                       job.plan.zero = stage;
                     }});
  }
  return lever;
}

Lever recompute_lever(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Lever lever;
  if (plan.recompute == Recompute::none && !plan.flash) {
    lever.push_back({"plan.recompute=selective", [](Scenario& job) { job.plan.recompute = Recompute::selective; }});
  }
  if (plan.recompute != Recompute::full) {
    lever.push_back({"plan.recompute=full", [](Scenario& job) { job.plan.recompute = Recompute::full; }});
  }
  const int all = std::ranges::max(layers_by_stage(plan, scenario.model.layers));
  if (plan.recompute_layers.value_or(all) < all) {
    lever.push_back(
        {fmt::format("plan.recompute_layers={}", all), [=](Scenario& job) { job.plan.recompute_layers = all; }});
  }
  return lever;
}

Lever micro_batch_lever(const Plan& plan) {
  Lever lever;
  for (int size = plan.micro_batch / 2; size >= 1; --size) {
    if (plan.micro_batch % size != 0 || (lever.size() >= 2 && size > 1)) continue;
    lever.push_back({fmt::format("plan.micro_batch={}", size), [=](Scenario& job) { job.plan.micro_batch = size; }});
  }
  return lever;
}

std::vector<Lever> levers_for(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  std::vector<Lever> levers = {zero_lever(plan), recompute_lever(scenario), micro_batch_lever(plan)};
  const auto offer = [&](bool helps, Change change) {
    if (helps) levers.push_back({std::move(change)});
  };
  offer(scenario.load.weights != LoadMode::sharded,
        {"load.weights=sharded", [](Scenario& job) { job.load.weights = LoadMode::sharded; }});
  offer(scenario.model.vision && !scenario.train.freeze.vision && !recomputes_tower(plan),
        {"plan.recompute_vision=true", [](Scenario& job) { job.plan.recompute_vision = true; }});
  offer(!plan.flash, {"plan.flash=true", [](Scenario& job) { job.plan.flash = true; }});
  offer(!plan.fuse, {"plan.fuse=true", [](Scenario& job) { job.plan.fuse = true; }});
  offer(!plan.fuse_loss, {"plan.fuse_loss=true", [](Scenario& job) { job.plan.fuse_loss = true; }});
  offer(plan.tp > 1 && !plan.sp && scenario.train.seq / plan.cp % plan.tp == 0,
        {"plan.sp=true", [](Scenario& job) { job.plan.sp = true; }});
  offer(plan.schedule == PipelineSchedule::gpipe,
        {"plan.schedule=1f1b", [](Scenario& job) { job.plan.schedule = PipelineSchedule::one_f_one_b; }});
  const int copies = scenario.replicas() * plan.cp;
  offer(plan.shard_group.value_or(copies) < copies,
        {fmt::format("plan.shard_group={}", copies), [=](Scenario& job) { job.plan.shard_group = copies; }});
  offer(plan.recompute_interval > 1,
        {"plan.recompute_interval=1", [](Scenario& job) { job.plan.recompute_interval = 1; }});
  offer(scenario.cluster.allocator == AllocatorKind::caching,
        {"cluster.allocator=expandable", [](Scenario& job) { job.cluster.allocator = AllocatorKind::expandable; }});
  std::erase_if(levers, [](const Lever& lever) { return lever.empty(); });
  return levers;
}

using Changes = std::vector<const Change*>;

/// A changed scenario whose tensors fit. Whether the allocator can place them takes a replay.
struct Candidate {
  Remedy remedy;
  Cluster cluster;
  Program program;
  bool fits = false;
};

std::optional<Candidate> consider(Scenario scenario, const Changes& changes) {
  Remedy remedy;
  for (const Change* change : changes) {
    change->apply(scenario);
    remedy.settings.push_back(change->setting);
  }
  try {
    validate(scenario);
  } catch (const InputError&) {
    return std::nullopt;
  }
  Program program = compile(scenario);
  if (!may_fit(program, scenario.cluster)) return std::nullopt;
  return Candidate{std::move(remedy), scenario.cluster, std::move(program)};
}

/// Lists every way to add `more` changes from the levers at `first` and after.
void list_combinations(const std::vector<Lever>& levers, std::size_t first, std::size_t more, Changes& chosen,
                       std::vector<Changes>& listed) {
  if (more == 0) return listed.push_back(chosen);
  for (std::size_t lever = first; lever < levers.size(); ++lever) {
    for (const Change& change : levers[lever]) {
      chosen.push_back(&change);
      list_combinations(levers, lever + 1, more - 1, chosen, listed);
      chosen.pop_back();
    }
  }
}

/// Fastest first.
std::vector<Candidate> timed_candidates(const Scenario& scenario, const std::vector<Changes>& combinations,
                                        Workers& workers) {
  std::vector<std::optional<Candidate>> considered(combinations.size());
  workers.for_each(combinations.size(), [&](std::size_t i) {
    std::optional<Candidate>& each = considered[i] = consider(scenario, combinations[i]);
    if (each) each->remedy.step_s = time_step(each->program, Links(each->program, each->cluster)).step_s;
  });
  std::vector<Candidate> candidates;
  for (std::optional<Candidate>& each : considered) {
    if (each) candidates.push_back(std::move(*each));
  }
  std::ranges::stable_sort(candidates, {}, [](const Candidate& each) { return each.remedy.step_s; });
  return candidates;
}

std::vector<Remedy> first_that_fit(std::vector<Candidate> candidates, Workers& workers) {
  std::vector<Remedy> found;
  // As many are replayed at once as could still be shown.
  for (std::span rest(candidates); !rest.empty() && found.size() < kRemediesShown;) {
    const std::span batch = rest.first(std::min(rest.size(), kRemediesShown - found.size()));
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

/// The remedies that add the fewest changes to `chosen`.
std::vector<Remedy> smallest_remedies(const Scenario& scenario, const std::vector<Lever>& levers, Changes chosen) {
  Changes utmost = chosen;
  for (const Lever& lever : levers) utmost.push_back(&lever.back());
  if (!consider(scenario, utmost)) return {};
  Workers workers;
  std::vector<Remedy> found;
  for (std::size_t more = chosen.empty() ? 1 : 0; found.empty() && more <= levers.size(); ++more) {
    std::vector<Changes> combinations;
    list_combinations(levers, 0, more, chosen, combinations);
    found = first_that_fit(timed_candidates(scenario, combinations, workers), workers);
  }
  return found;
}

}  // namespace

std::vector<Remedy> find_remedies(const Scenario& scenario) {
  const std::vector<Lever> levers = levers_for(scenario);
  if (auto found = smallest_remedies(scenario, levers, {}); !found.empty()) return found;

  if (Offload offload = scenario.plan.offload; !offload.optimizer) {
    offload.optimizer = true;
    const Change to_host{fmt::format("plan.offload=[optimizer{}{}]", offload.weights ? ",weights" : "",
                                     offload.activations ? ",activations" : ""),
                         [=](Scenario& job) { job.plan.offload = offload; }};
    if (auto found = smallest_remedies(scenario, levers, {&to_host}); !found.empty()) return found;
  }
  for (int doublings = 1; doublings <= kMostCardDoublings; ++doublings) {
    Scenario larger = scenario;
    const int cards = larger.cluster.cards = scenario.cluster.cards << doublings;
    // The default batch grows with the cards, so it is stated. It grows only where a replica would lack samples:
    // interleaving takes one for each stage at a time.
    const int samples_at_once = scenario.plan.vpp > 1 ? scenario.plan.pp : 1;
    const int64_t batch = std::lcm(scenario.train.global_batch, int64_t{larger.replicas()} * samples_at_once);
    const Change more_cards{fmt::format("cluster.cards={}", cards), [=](Scenario& job) { job.cluster.cards = cards; }};
    const Change stated_batch{fmt::format("train.global_batch={}", batch),
                              [=](Scenario& job) { job.train.global_batch = batch; }};
    const Changes chosen = {&more_cards, &stated_batch};
    if (auto found = smallest_remedies(scenario, levers_for(larger), chosen); !found.empty()) return found;
  }
  return {};
}

}  // namespace shardlab
