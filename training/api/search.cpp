#include "shardlab/search.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <span>

#include "core/errors.h"
#include "core/lists.h"
#include "core/watched_work.h"
#include "frameworks/load.h"
#include "io/document.h"
#include "scenario/files/usual_framework.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/plan_rules.h"
#include "training/api/describe.h"
#include "training/compile/compile.h"
#include "training/predict/estimate.h"
#include "training/predict/memory/sure_verdict.h"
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
  const Names names = mapped(search::searched_keys(), [](const std::string& key) { return key.substr(5); });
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
  follows(freed, "plan.cp_style", {"plan.ulysses_degree", "plan.cp_window"});
  follows(freed, "plan.pp", {"plan.stage_layers"});
  follows(freed, "plan.schedule", {"plan.defer_weight_gradients"});
  for (const std::string& key : freed) held.erase(key);
  for (const std::string& typed : options.keep) {
    const std::string key = searched_key(typed, "--keep");
    if (freed.contains(key)) refuse("{} is both kept and freed; choose one", key);
    held.insert(key);
    if (key == "plan.cp_style") held.insert({"plan.ulysses_degree", "plan.cp_window"});
    if (key == "plan.recompute") held.insert({"plan.recompute_layers", "plan.recompute_interval"});
  }
  if (options.format.empty()) return held;
  const EmitFormat format = emit_format(options.format, scenario);
  for (const std::string& key : search::searched_keys()) {
    if (!can_write(format, scenario, key)) held.insert(key);
  }
  return held;
}

PlannedJob described(Scenario scenario, Estimate estimate) {
  const Program program = compile(scenario);
  describe_estimate(scenario, program, Links(program, scenario.cluster), estimate);
  return {Job::of(std::move(scenario)), std::move(estimate)};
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

/// The fastest plans under ever less memory than the winner takes.
std::vector<search::Found> smaller_plans(search::Planner& planner, search::Query query, const search::Found& winner) {
  query.count = 1;
  std::vector<search::Found> found;
  while (std::ssize(found) < kFrontSearches) {
    const int64_t allocated_bytes = (found.empty() ? winner : found.back()).estimate.memory.peak_allocated;
    query.most_allocated_bytes = static_cast<int64_t>(kFrontStep * static_cast<double>(allocated_bytes));
    const std::vector<search::Found> smaller = planner.fastest(query);
    if (smaller.empty()) break;
    found.push_back(smaller.front());
  }
  return found;
}

bool is_faster(const PlannedJob& first, const PlannedJob& second) {
  return first.estimate.step_s < second.estimate.step_s;
}

/// Those of `plans` that no other beats on both time and memory.
std::vector<PlannedJob> front_among(std::vector<PlannedJob> plans) {
  std::ranges::stable_sort(plans, is_faster);
  std::vector<PlannedJob> front;
  for (PlannedJob& each : plans) {
    if (front.empty() || each.estimate.memory.peak_reserved < front.back().estimate.memory.peak_reserved) {
      front.push_back(std::move(each));
    }
  }
  return front;
}

/// A plan must also leave room for what the settings that are not modelled may add.
double margin_for(const Scenario& scenario, double margin) {
  const int64_t card_bytes = scenario.cluster.card.usable_hbm_bytes;
  const double share =
      most_difference_bytes(scenario, Difference::more_memory, card_bytes) / static_cast<double>(card_bytes);
  // With no such room to be had, the verdict on the winner is refused.
  return share < 1 ? std::max(margin, share) : margin;
}

/// Blames a frame if there is one, since the plainest plan may be wrong only in what the search would have set.
std::string why_none_is_valid(const search::Space& space) {
  const std::vector<Plan> layouts = space.layouts();
  Scenario scenario = layouts.empty() ? space.scenario() : space.with(layouts.front());
  if (!layouts.empty() && !space.holds("plan.zero") && (scenario.plan.shard_group || scenario.plan.offload.weights)) {
    scenario.plan.zero = 3;
  }
  return space.obstacle_to(scenario).value_or("the keys that are set rule each other out");
}

/// Searches under the scenario's own framework. The result's `front` holds candidates, still to be filtered.
SearchResult search_framework(const Scenario& loaded, const SearchOptions& options, bool explains_miss) {
  const double margin = margin_for(loaded, options.margin);
  const search::Space space(without_its_plan(loaded), held_keys(loaded, options),
                            options.format.empty() ? std::nullopt : std::optional(emit_format(options.format, loaded)));
  search::Planner planner(space, margin, options.threads);
  const auto planned = [&](const search::Found& found) { return described(space.with(found.plan), found.estimate); };

  SearchResult result{.request = Job::of(space.scenario()), .frameworks = {loaded.framework.name}, .margin = margin};
  std::ranges::copy_if(search::searched_keys(), std::back_inserter(result.held),
                       [&](const std::string& key) { return space.holds(key); });
  search::Query query{.count = options.plans};
  std::vector<search::Found> found = fastest_plans(planner, query);
  result.baseline = baseline_of(loaded);
  // An imported plan may lie outside the space, and must not lose to a slower one.
  if (const auto& baseline = result.baseline;
      baseline && !space.obstacle_to(loaded) && search::leaves_margin(baseline->estimate, margin) &&
      (found.empty() || baseline->estimate.step_s < found.front().estimate.step_s)) {
    found.insert(found.begin(), {loaded.plan, baseline->estimate});
    if (std::ssize(found) > options.plans) found.pop_back();
  }
  result.plans = mapped(found, planned);
  if (!found.empty() && options.trade_off) {
    result.front = chained(result.plans, mapped(smaller_plans(planner, query, found.front()), planned));
  } else if (found.empty() && explains_miss) {
    if (const auto smallest = planner.smallest()) result.nearest_miss = planned(*smallest);
    if (!result.nearest_miss) result.obstacle = why_none_is_valid(space);
  }
  result.considered = planner.considered();
  result.evaluated = planner.evaluated();
  return result;
}

/// Merges the search under another framework into `total`.
void add_search(SearchResult& total, SearchResult more, std::size_t most_plans) {
  if (!more.plans.empty() && (total.plans.empty() || is_faster(more.plans[0], total.plans[0]))) {
    total.request = more.request;
  }
  total.frameworks.push_back(more.frameworks.front());
  total.considered += more.considered;
  total.evaluated += more.evaluated;
  std::ranges::move(more.front, std::back_inserter(total.front));
  std::ranges::move(more.plans, std::back_inserter(total.plans));
  std::ranges::stable_sort(total.plans, is_faster);
  while (total.plans.size() > most_plans) total.plans.pop_back();
  const auto peak_of = [](const std::optional<PlannedJob>& miss) {
    return miss ? miss->estimate.memory.peak_reserved : std::numeric_limits<int64_t>::max();
  };
  if (peak_of(more.nearest_miss) < peak_of(total.nearest_miss)) total.nearest_miss = more.nearest_miss;
  if (!total.plans.empty()) total.nearest_miss.reset();
  if (more.obstacle.empty()) total.obstacle.clear();
}

/// For a job that names no framework: searches under each that it could run under.
SearchResult search_usual_frameworks(const Scenario& loaded, const Names& sources, const Names& overrides,
                                     const SearchOptions& options, bool explains_miss) {
  const auto search_under = [&](const std::string& framework) {
    Scenario scenario = load_for_search(sources, chained(overrides, {"plan.framework=" + framework}));
    scenario.framework.is_named = false;
    return search_framework(scenario, options, explains_miss);
  };
  const Names usual = usual_frameworks(loaded);
  SearchResult total = search_under(usual.front());
  for (const std::string& framework : std::span(usual).subspan(1)) {
    add_search(total, search_under(framework), options.plans);
  }
  for (const std::string& framework : fallback_frameworks(loaded)) {
    if (total.plans.empty() && !total.nearest_miss) add_search(total, search_under(framework), options.plans);
  }
  total.baseline = baseline_of(loaded);
  return total;
}

SearchResult search_files(const Names& sources, const Names& overrides, const SearchOptions& options,
                          bool explains_miss) {
  if (!(options.margin >= 0 && options.margin < 1)) refuse("the margin must be at least 0% and less than 100%");
  if (options.plans < 1) refuse("a search must list at least one plan");
  const ProgressStage stage("searching");
  const Scenario loaded = load_for_search(sources, overrides);
  SearchResult result = loaded.framework.is_named
                            ? search_framework(loaded, options, explains_miss)
                            : search_usual_frameworks(loaded, sources, overrides, options, explains_miss);
  result.front = front_among(std::move(result.front));
  for (const PlannedJob& planned : result.plans) require_sure_verdict(loaded, planned.estimate);
  if (result.nearest_miss) require_sure_verdict(loaded, result.nearest_miss->estimate);
  return result;
}

/// Packing changes what a step trains on, so it is set beside the winner and never ranked with it.
std::optional<PlannedJob> packed_rival(const SearchResult& padded, const Names& sources, const Names& overrides,
                                       SearchOptions options) {
  const Scenario& job = padded.request.scenario();
  if (padded.plans.empty() || !job.train.is_ragged() || job.train.batching == Batching::pack ||
      job.stated.contains("train.batching")) {
    return std::nullopt;
  }
  options.plans = 1;
  options.trade_off = false;
  try {
    const std::vector<PlannedJob> found =
        search_files(sources, chained(overrides, {"train.batching=pack"}), options, false).plans;
    const auto rate = [](const PlannedJob& planned) { return planned.estimate.tokens_per_s_per_card; };
    return !found.empty() && rate(found[0]) > rate(padded.plans[0]) ? std::optional(found[0]) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;  // the job's other settings rule packing out, or leave its verdict unsure
  }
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
  SearchResult result = search_files(sources, overrides, options, true);
  if (options.trade_off) result.packed = packed_rival(result, sources, overrides, options);
  return result;
}

SearchResult search_fewest_cards(const std::vector<std::string>& sources, const std::vector<std::string>& overrides,
                                 const SearchOptions& options) {
  const auto on = [&](int cards) { return chained(overrides, {fmt::format("cluster.cards={}", cards)}); };
  SearchOptions quick = options;
  quick.plans = 1;
  quick.trade_off = false;
  const auto fits = [&](int cards) { return !search_files(sources, on(cards), quick, false).plans.empty(); };

  const int node = load_for_search(sources, on(kMostCardsTried)).cluster.cards_per_node;
  for (int cards = 1; cards <= node; ++cards) {
    if (fits(cards)) return search_files(sources, on(cards), options, true);
  }
  int last_valid = node;
  // Divisibility makes fit come and go, so there is no bisecting: each doubling is walked in even strides.
  for (int nodes = 2, stride = 1; nodes * node <= kMostCardsTried; nodes += stride) {
    const SearchResult result = search_files(sources, on(nodes * node), quick, false);
    if (!result.plans.empty()) return search_files(sources, on(nodes * node), options, true);
    if (result.considered > 0) last_valid = nodes * node;
    if (nodes == 2 * kCountsBetweenDoublings * stride) stride *= 2;
  }
  return search_files(sources, on(last_valid), options, true);
}

}  // namespace shardlab
