#include "shardlab/search.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "scenario/document.h"
#include "scenario/launches.h"
#include "scenario/load.h"
#include "scenario/plan_rules.h"
#include "training/api/bottleneck.h"
#include "training/api/likely_error.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/search/planner.h"

namespace shardlab {
namespace {

constexpr double kAssumedError = 0.05;
/// Each point of the front allocates at most this share of what the one before does.
constexpr double kFrontStep = 0.7;
constexpr int kFrontSearches = 2;
constexpr int kMostCardsTried = 16'384;
constexpr int kCountsBetweenDoublings = 16;

std::string searched_key(const std::string& typed, const char* option) {
  const std::string name = boost::replace_all_copy(typed.starts_with("plan.") ? typed.substr(5) : typed, "-", "_");
  Names names;
  for (const std::string& key : search::searched_keys()) names.push_back(key.substr(5));
  if (std::ranges::count(names, name) > 0) return "plan." + name;
  refuse("{} '{}': the search sets no such key; {}choose {}", option, printable(typed), did_you_mean(name, names),
         one_of(names));
}

std::set<std::string> held_keys(const Scenario& scenario, const SearchOptions& options) {
  std::set<std::string> held = scenario.stated;
  std::set<std::string> freed;
  for (const std::string& typed : options.free) freed.insert(searched_key(typed, "--free"));
  const auto follows = [](std::set<std::string>& keys, const char* key, std::initializer_list<const char*> others) {
    if (keys.contains(key)) keys.insert(others.begin(), others.end());
  };
  // A count of layers means nothing once what it counts in may change.
  follows(freed, "plan.recompute", {"plan.recompute_layers", "plan.recompute_interval"});
  follows(freed, "plan.pp", {"plan.stage_layers"});
  for (const std::string& key : freed) held.erase(key);
  for (const std::string& typed : options.keep) {
    const std::string key = searched_key(typed, "--keep");
    if (freed.contains(key)) refuse("{} is both kept and freed; choose one", key);
    held.insert(key);
    if (key == "plan.recompute") held.insert({"plan.recompute_layers", "plan.recompute_interval"});
  }
  return held;
}

PlannedJob described(Scenario scenario, Estimate estimate) {
  const Program program = compile(scenario);
  if (scenario.train.is_ragged()) {
    estimate.ragged = estimate_raggedness(scenario, program, Links(program, scenario.cluster), estimate.step_s);
  }
  estimate.bottleneck = describe_bottleneck(program, scenario.cluster, estimate);
  estimate.likely_error = likely_error(scenario);
  return {Job::of(std::make_shared<const Scenario>(std::move(scenario))), std::move(estimate)};
}

/// Without the notes and defaults that belong to the plan that it was loaded with.
Scenario without_its_plan(Scenario scenario) {
  const std::optional<std::string> fault = launch_fault(scenario);
  const std::vector<std::string> idle = idle_settings(scenario);
  std::erase_if(scenario.notes, [&](const std::string& note) {
    return (fault && note.starts_with(*fault)) || (note.starts_with("plan.") && std::ranges::count(idle, note) > 0);
  });
  std::erase_if(scenario.defaults, [](const AssumedDefault& assumed) {
    return std::ranges::count(search::searched_keys(), assumed.key) > 0;
  });
  return scenario;
}

std::optional<PlannedJob> baseline_of(const Scenario& scenario) {
  const auto is_imported = [&](const std::string& key) { return scenario.imported.contains(key); };
  if (std::ranges::none_of(search::searched_keys(), is_imported) || plan_fault(scenario)) return std::nullopt;
  const Program program = compile(scenario);
  return described(scenario, estimate_program(scenario, program, Links(program, scenario.cluster)));
}

/// Offload is slow, and worth a search only where memory has already cost something.
std::vector<search::Found> fastest_plans(search::Planner& planner, search::Query& query) {
  std::vector<search::Found> found = planner.fastest(query);
  query.offloading = found.empty() || found.front().plan.recompute != Recompute::none;
  return query.offloading ? planner.fastest(query) : found;
}

std::vector<search::Found> front_of(search::Planner& planner, search::Query query, std::vector<search::Found> found) {
  query.count = 1;
  int64_t allocated_bytes = found.front().estimate.memory.peak_allocated;
  for (int point = 0; point < kFrontSearches; ++point) {
    query.most_allocated_bytes = static_cast<int64_t>(kFrontStep * static_cast<double>(allocated_bytes));
    const std::vector<search::Found> smaller = planner.fastest(query);
    if (smaller.empty()) break;
    allocated_bytes = found.emplace_back(smaller.front()).estimate.memory.peak_allocated;
  }
  std::ranges::stable_sort(found.begin() + 1, found.end(), {},
                           [](const search::Found& each) { return each.estimate.step_s; });
  std::vector<search::Found> front;
  for (search::Found& each : found) {
    if (front.empty() || each.estimate.memory.peak_reserved < front.back().estimate.memory.peak_reserved) {
      front.push_back(std::move(each));
    }
  }
  return front;
}

/// Blames a frame if there is one, since the plainest plan may be wrong only in what the search would have set.
std::string why_none_is_valid(const search::Space& space) {
  const std::vector<Plan> frames = space.frames();
  Scenario scenario = frames.empty() ? space.scenario() : space.with(frames.front());
  if (!frames.empty() && !space.holds("plan.zero") && (scenario.plan.shard_group || scenario.plan.offload.weights)) {
    scenario.plan.zero = 3;
  }
  return space.obstacle_to(scenario).value_or("the keys that are set rule each other out");
}

SearchResult search_loaded(const Scenario& loaded, const SearchOptions& options, bool explains_miss) {
  if (!(options.margin >= 0 && options.margin < 1)) refuse("the margin must be at least 0% and less than 100%");
  if (options.plans < 1) refuse("a search must list at least one plan");
  const search::Space space(without_its_plan(loaded), held_keys(loaded, options),
                            options.format.empty() ? std::nullopt : std::optional(emit_format(options.format)));
  search::Planner planner(space, options.margin, options.threads);
  const auto planned = [&](const search::Found& found) { return described(space.with(found.plan), found.estimate); };

  SearchResult result{.request = Job::of(std::make_shared<const Scenario>(space.scenario())), .margin = options.margin};
  std::ranges::copy_if(search::searched_keys(), std::back_inserter(result.held),
                       [&](const std::string& key) { return space.holds(key); });
  search::Query query{.count = options.plans};
  std::vector<search::Found> found = fastest_plans(planner, query);
  result.baseline = baseline_of(loaded);
  // An imported plan may lie outside the space, and must not lose to a slower one.
  if (const auto& baseline = result.baseline;
      baseline && !space.obstacle_to(loaded) && search::leaves_margin(baseline->estimate, options.margin) &&
      (found.empty() || baseline->estimate.step_s < found.front().estimate.step_s)) {
    found.insert(found.begin(), {loaded.plan, baseline->estimate});
    if (std::ssize(found) > options.plans) found.pop_back();
  }
  std::ranges::transform(found, std::back_inserter(result.plans), planned);
  if (!found.empty() && options.trade_off) {
    std::ranges::transform(front_of(planner, query, found), std::back_inserter(result.front), planned);
  } else if (found.empty() && explains_miss) {
    if (const auto smallest = planner.smallest()) result.nearest_miss = planned(*smallest);
    if (!result.nearest_miss) result.obstacle = why_none_is_valid(space);
  }
  result.considered = planner.considered();
  result.evaluated = planner.evaluated();
  return result;
}

}  // namespace

double SearchResult::tie_share() const {
  return plans.empty() ? kAssumedError
                       : plans[0].estimate.likely_error.value_or(LikelyError{0, kAssumedError}).step_mean;
}

bool SearchResult::ties(const PlannedJob& plan) const {
  return !plans.empty() && plan.estimate.step_s <= plans[0].estimate.step_s * (1 + tie_share());
}

SearchResult search_plans(const std::vector<std::string>& sources, const std::vector<std::string>& overrides,
                          const SearchOptions& options) {
  return search_loaded(load_for_search(sources, overrides), options, true);
}

SearchResult search_fewest_cards(const std::vector<std::string>& sources, const std::vector<std::string>& overrides,
                                 const SearchOptions& options) {
  const auto on = [&](int cards) {
    std::vector<std::string> changed = overrides;
    changed.push_back(fmt::format("cluster.cards={}", cards));
    return load_for_search(sources, changed);
  };
  SearchOptions quick = options;
  quick.plans = 1;
  quick.trade_off = false;
  const auto fits = [&](int cards) { return !search_loaded(on(cards), quick, false).plans.empty(); };

  const int node = on(kMostCardsTried).cluster.cards_per_node;
  for (int cards = 1; cards <= node; ++cards) {
    if (fits(cards)) return search_loaded(on(cards), options, true);
  }
  int last_valid = node;
  // Divisibility makes fit come and go, so there is no bisecting: each doubling is walked in even strides.
  for (int nodes = 2, stride = 1; nodes * node <= kMostCardsTried; nodes += stride) {
    const SearchResult result = search_loaded(on(nodes * node), quick, false);
    if (!result.plans.empty()) return search_loaded(on(nodes * node), options, true);
    if (result.considered > 0) last_valid = nodes * node;
    if (nodes == 2 * kCountsBetweenDoublings * stride) stride *= 2;
  }
  return search_loaded(on(last_valid), options, true);
}

}  // namespace shardlab
