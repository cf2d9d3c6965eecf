#include "shardlab/plan.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "core/lists.h"
#include "core/watched_work.h"
#include "frameworks/load.h"
#include "io/quoted_setting.h"
#include "scenario/files/usual_framework.h"
#include "training/api/describe.h"

namespace shardlab {
namespace {

constexpr std::size_t kMostSearches = 64;

/// The card is quoted, since it may be a path that does not read as YAML.
std::string card_setting(const std::string& card) { return "cluster.card=" + quoted_setting(card); }

/// A framework that is one vendor's gives way to its counterpart on the other's card.
void match_framework_to_card(const Names& sources, Names& overrides) {
  const Scenario scenario = load_for_search(sources, overrides);
  const std::string own = framework_for_card(scenario.framework, scenario.cluster.ascend);
  if (own != scenario.framework.name) overrides.push_back("plan.framework=" + own);
}

/// The files as they stand. Overrides that describe the new cluster or its plan are left out.
PlannedJob job_today(const PlanRequest& request, const std::string& card) {
  if (request.sources.empty()) refuse("--from needs the files of the job as it runs today, such as its launch script");
  Names overrides = request.overrides;
  std::erase_if(overrides, [](const std::string& setting) {
    const std::string key = boost::to_lower_copy(boost::trim_copy(setting));
    return key.starts_with("cluster") || key.starts_with("plan");
  });
  overrides.push_back(card_setting(card));
  match_framework_to_card(request.sources, overrides);
  const Job job = Job::load(request.sources, overrides);
  return {job, job.estimate()};
}

/// The overrides of each search: one for each card and count.
std::vector<Names> clusters_of(const PlanRequest& request, const Names& overrides) {
  std::vector<Names> clusters = {overrides};
  const auto vary = [&](const auto& values, const auto& setting) {
    if (values.empty()) return;
    std::vector<Names> varied;
    for (const Names& cluster : clusters) {
      for (const auto& value : values) varied.emplace_back(cluster).push_back(setting(value));
    }
    clusters = std::move(varied);
  };
  vary(request.compare, card_setting);
  vary(request.sweep, [](int cards) { return fmt::format("cluster.cards={}", cards); });
  if (clusters.size() > kMostSearches) {
    refuse("--sweep and --compare ask for {} searches; the limit is {}", clusters.size(), kMostSearches);
  }
  if (!request.compare.empty()) {
    for (Names& cluster : clusters) match_framework_to_card(request.sources, cluster);
  }
  return clusters;
}

void refuse_clashes(const PlanRequest& request) {
  const auto sets = [&](const std::string& key) {
    return std::ranges::any_of(request.overrides, [&](const std::string& each) { return each.starts_with(key + "="); });
  };
  const bool sweeps = !request.sweep.empty();
  const bool compares = !request.compare.empty();
  if ((sweeps ? 1 : 0) + (request.fewest_cards ? 1 : 0) + (sets("cluster.cards") ? 1 : 0) > 1) {
    refuse("--cards, --sweep and --fewest-cards each decide the number of cards; choose one");
  }
  if (compares && sets("cluster.card")) refuse("--card and --compare both name the card; list every card in --compare");
  if ((sweeps || compares) && request.emit) {
    refuse("--emit writes one plan, and --sweep and --compare find several; choose the --card and --cards first");
  }
  if (request.sources.empty() && request.overrides.empty()) {
    refuse("name a scenario, a job's own files or a --model; `shardlab list` shows what is shipped");
  }
}

}  // namespace

bool PlanResult::has_winner() const {
  return std::ranges::any_of(searches, [](const SearchResult& search) { return !search.plans.empty(); });
}

const PlannedJob& PlanResult::best() const {
  // Not by step time, since the default batch grows with the cards.
  const auto tokens_per_s = [](const PlannedJob& planned) {
    return planned.estimate.tokens_per_s_per_card * planned.job.scenario().cluster.cards;
  };
  const PlannedJob* fastest = nullptr;
  for (const SearchResult& search : searches) {
    if (!search.plans.empty() && (fastest == nullptr || tokens_per_s(search.plans[0]) > tokens_per_s(*fastest)))
      fastest = search.plans.data();
  }
  const auto has_miss = [](const SearchResult& search) { return search.nearest_miss.has_value(); };
  return fastest != nullptr ? *fastest : std::ranges::find_if(searches, has_miss)->nearest_miss.value();
}

PlanResult plan_job(const PlanRequest& request) {
  refuse_clashes(request);
  const ProgressStage stage("searching");
  const Names& sources = request.sources;
  Names overrides = request.overrides;
  SearchOptions options = request.search;
  EmitFormat format = request.emit ? emit_format(*request.emit) : EmitFormat::scenario;
  if (format != EmitFormat::scenario) {
    const Scenario loaded = load_for_search(sources, overrides);
    format = emit_format(*request.emit, loaded);
    if (format != EmitFormat::scenario) options.format = *request.emit;
    // A job in its own format runs under its own framework.
    const bool is_own = format == EmitFormat::job || emit_format(*request.emit) == EmitFormat::job;
    if (!is_own && !loaded.stated.contains("plan.framework"))
      overrides.push_back("plan.framework=" + profile_of(format));
  }
  const std::vector<Names> clusters = clusters_of(request, overrides);
  if (clusters.size() > 1) {
    options.trade_off = false;
    options.plans = request.plans_each;
  }
  // All are loaded first, so that a mistake in the last does not wait for the searches before it.
  const auto jobs = mapped(clusters, [&](const Names& cluster) { return Job::of(load_for_search(sources, cluster)); });
  PlanResult result{.fewest_cards = request.fewest_cards};
  if (request.from) result.today = job_today(request, *request.from);
  if (request.on_start) request.on_start(jobs);
  for (const Names& cluster : clusters) {
    result.searches.push_back((request.fewest_cards ? search_fewest_cards : search_plans)(sources, cluster, options));
  }

  const SearchResult& first = result.searches.front();
  if (std::ranges::none_of(result.searches, &std::string::empty, &SearchResult::obstacle)) {
    refuse("no plan is valid: {}", first.obstacle);
  }
  if (request.emit && !first.plans.empty()) {
    const Scenario& winner = first.plans[0].job.scenario();
    result.emitted = describe_emitted(winner, emit(winner, format, sources, overrides));
  }
  return result;
}

}  // namespace shardlab
