#include "app/report/plan.h"

#include <boost/algorithm/string.hpp>
#include <charconv>

#include "app/cli/support/arguments.h"
#include "app/cli/support/console.h"
#include "app/cli/support/key_flags.h"
#include "app/cli/support/pictures.h"
#include "app/report/html/pages.h"
#include "app/report/text/emitted_text.h"
#include "core/errors.h"
#include "frameworks/emit.h"
#include "frameworks/load.h"
#include "io/document.h"
#include "scenario/files/usual_framework.h"

namespace shardlab::cli {
namespace {

constexpr int kMostPlans = 100;
constexpr std::size_t kMostSearches = 64;

const std::string* value_of(const Arguments& arguments, const std::string& option) {
  const auto given = arguments.values.find(option);
  return given == arguments.values.end() ? nullptr : &given->second;
}

template <typename Number>
std::optional<Number> number_in(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

/// "5%" or "5"; and "0.05", which as a percentage would be no margin worth asking for.
double margin_in(const std::string& text) {
  const bool has_sign = text.ends_with('%');
  const double amount =
      number_in<double>(std::string_view(text).substr(0, text.size() - (has_sign ? 1 : 0))).value_or(-1);
  if (!(amount >= 0 && amount < 100))
    refuse("--margin {}: expected a share from 0% to below 100%, such as 10%", printable(text));
  return has_sign || amount >= 1 ? amount / 100 : amount;
}

SearchOptions options_of(const Arguments& arguments) {
  SearchOptions options{.keep = items_of(arguments, "keep"), .free = items_of(arguments, "free")};
  if (const std::string* margin = value_of(arguments, "margin")) options.margin = margin_in(*margin);
  if (const std::string* top = value_of(arguments, "top")) {
    options.plans = number_in<int>(*top).value_or(0);
    if (options.plans < 1 || options.plans > kMostPlans) {
      refuse("--top {}: expected a count from 1 to {}", printable(*top), kMostPlans);
    }
  }
  if (const std::string* format = value_of(arguments, "emit");
      format != nullptr && emit_format(*format) != EmitFormat::scenario) {
    options.format = *format;
  }
  return options;
}

std::string card_setting(const std::string& card) {
  return std::ranges::find(kKeyFlags, std::string_view("cluster.card"), &KeyFlag::key)->setting(card);
}

/// A framework that is one vendor's gives way to its counterpart on the other's card.
void follow_card(const Names& sources, Names& overrides) {
  const Scenario scenario = load_for_search(sources, overrides);
  const std::string own = framework_for_card(scenario.framework.name, scenario.cluster.ascend);
  if (own != scenario.framework.name) overrides.push_back("plan.framework=" + own);
}

/// The files as they stand. Options that describe the new cluster or its plan are left out.
PlannedJob job_today(const Arguments& arguments, const std::string& card) {
  if (sources_of(arguments).empty())
    refuse("--from needs the files of the job as it runs today, such as its launch script");
  Names overrides = arguments.overrides;
  std::erase_if(overrides, [](const std::string& setting) {
    const std::string key = boost::to_lower_copy(boost::trim_copy(setting));
    return key.starts_with("cluster") || key.starts_with("plan");
  });
  overrides.push_back(card_setting(card));
  follow_card(sources_of(arguments), overrides);
  const Job job = Job::load(sources_of(arguments), overrides);
  return {job, job.estimate()};
}

/// The overrides of each search: one for each card and count.
std::vector<Names> clusters_of(const Arguments& arguments, const Names& overrides) {
  std::vector<Names> clusters = {overrides};
  const auto vary = [&](const Names& values, const auto& setting) {
    if (values.empty()) return;
    std::vector<Names> varied;
    for (const Names& cluster : clusters) {
      for (const std::string& value : values) varied.emplace_back(cluster).push_back(setting(value));
    }
    clusters = std::move(varied);
  };
  vary(items_of(arguments, "compare"), card_setting);
  vary(items_of(arguments, "sweep"), [](const std::string& count) {
    if (number_in<int>(count).value_or(0) < 1)
      refuse("--sweep {}: expected card counts, such as 64,128,256", printable(count));
    return "cluster.cards=" + count;
  });
  if (clusters.size() > kMostSearches) {
    refuse("--sweep and --compare ask for {} searches; the limit is {}", clusters.size(), kMostSearches);
  }
  if (arguments.values.contains("compare")) {
    for (Names& cluster : clusters) follow_card(sources_of(arguments), cluster);
  }
  return clusters;
}

void refuse_clashes(const Arguments& arguments, bool fewest_cards) {
  const auto sets = [&](const std::string& key) {
    return std::ranges::any_of(arguments.overrides,
                               [&](const std::string& each) { return each.starts_with(key + "="); });
  };
  const bool sweeps = arguments.values.contains("sweep");
  const bool compares = arguments.values.contains("compare");
  if ((sweeps ? 1 : 0) + (fewest_cards ? 1 : 0) + (sets("cluster.cards") ? 1 : 0) > 1) {
    refuse("--cards, --sweep and --fewest-cards each decide the number of cards; choose one");
  }
  if (compares && sets("cluster.card")) refuse("--card and --compare both name the card; list every card in --compare");
  if ((sweeps || compares) && arguments.values.contains("emit")) {
    refuse("--emit writes one plan, and --sweep and --compare find several; choose the --card and --cards first");
  }
  if (sources_of(arguments).empty() && arguments.overrides.empty()) {
    refuse("name a scenario, a job's own files or a --model; `shardlab list` shows what is shipped");
  }
}

ExitStatus execute_plan(const Arguments& arguments, Processes& processes) {
  report::PlanReport report{.fewest_cards = arguments.switches.contains("fewest-cards")};
  refuse_clashes(arguments, report.fewest_cards);
  SearchOptions options = options_of(arguments);
  const Names sources = sources_of(arguments);
  Names overrides = arguments.overrides;
  if (!options.format.empty() && !load_for_search(sources, overrides).stated.contains("plan.framework")) {
    overrides.push_back("plan.framework=" + profile_of(emit_format(options.format)));
  }
  const std::vector<Names> clusters = clusters_of(arguments, overrides);
  // A mistake in the last of them should not wait for the searches before it.
  Names inputs;
  for (const Names& cluster : clusters)
    std::ranges::copy(inputs_of(arguments, load_for_search(sources, cluster)), std::back_inserter(inputs));
  if (const std::string* card = value_of(arguments, "from")) report.today = job_today(arguments, *card);
  const Pictures pictures(arguments, inputs, processes);
  if (clusters.size() > 1) {
    options.trade_off = false;
    if (!arguments.values.contains("top")) options.plans = 1;
  }
  for (const Names& cluster : clusters) {
    report.searches.push_back((report.fewest_cards ? search_fewest_cards : search_plans)(sources, cluster, options));
  }

  const SearchResult& first = report.searches.front();
  if (std::ranges::none_of(report.searches, &std::string::empty, &SearchResult::obstacle)) {
    refuse("no plan is valid: {}", first.obstacle);
  }
  const std::string* format = value_of(arguments, "emit");
  if (format != nullptr && !first.plans.empty())
    report.emitted = emit(first.plans[0].job.scenario(), emit_format(*format), sources, overrides);
  if (arguments.switches.contains("json")) {
    print(report::plan_json(report));
  } else {
    print(report::plan_text(report), format == nullptr ? stdout : stderr);
    if (report.emitted) {
      print("\n" + report::emitted_text(*report.emitted), stderr);
      print(report.emitted->text);
    }
  }
  pictures.write(report::featured_plan(report).job.scenario(),
                 [&](const StepPicture& picture) { return report::plan_page(report, picture); });
  const bool fits = std::ranges::any_of(report.searches, [](const SearchResult& each) { return !each.plans.empty(); });
  return fits ? ExitStatus::answered : ExitStatus::job_failed;
}

}  // namespace

Command plan_command() {
  return {.name = "plan",
          .summary = "Find the fastest plans that fit, and write one as launch arguments",
          .operand = "SCENARIO...",
          .operand_help = kSourcesHelp,
          .examples = {"shardlab plan --model llama-2-70b --cards 64 --framework mindspeed",
                       "shardlab plan --model llama-3-8b --compare a100-80g,ascend-910b3 --sweep 8,32",
                       "shardlab plan --model qwen2.5-32b --fewest-cards --offload none",
                       "shardlab plan pretrain.sh --from a100-80g --card ascend-910b3 --emit mindspeed"},
          .switches = {{"fewest-cards", "find the fewest cards on which a plan fits"}},
          .options = {list_option("keep", "KEYS", "hold these at their imported values, such as tp,pp"),
                      list_option("free", "KEYS", "search these although they are set"),
                      {"margin", "SHARE", "of each card's HBM budget to leave unreserved; 5% by default"},
                      {"top", "N", "list this many plans; 5 by default"},
                      {"from", "CARD", "also show the files' job as it runs today on this card"},
                      list_option("sweep", "N,N", "find the best plan for each of these card counts"),
                      list_option("compare", "CARDS", "find the best plan on each of these cards"),
                      {"emit", "FORMAT", "the winner as megatron, mindspeed, deepspeed, llamafactory or scenario"},
                      kReportOption,
                      kTraceOption},
          .keys = Keys::all,
          .execute = execute_plan};
}

}  // namespace shardlab::cli
