#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <sstream>

#include "app/report/text/sections.h"
#include "core/units.h"
#include "io/document.h"
#include "scenario/plan_layers.h"
#include "training/api/describe.h"
#include "training/predict/memory/sure_verdict.h"
#include "training/search/planner.h"

namespace shardlab::report {
namespace {

/// What sets the plan apart, after its framework. Each item but the last ends in a comma.
Names plan_phrases(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Names items;
  if (plan.tp > 1)
    items.push_back(fmt::format("tp {}{}{}", plan.tp, plan.sp ? " sp" : "", plan.overlap_tp ? " overlapped" : ""));
  if (plan.cp > 1) items.push_back(fmt::format("cp {} {}", plan.cp, value_of(scenario, "plan.cp_style")));
  if (plan.cp > 1 && plan.cp_style == ContextStyle::hybrid) items.back() += fmt::format(" in {}s", plan.ulysses_degree);
  if (plan.cp > 1 && plan.cp_window > 1) items.back() += fmt::format(" in {}s", plan.cp_window);
  if (plan.ep > 1) items.push_back(fmt::format("ep {}", plan.ep));
  if (scenario.model.experts > 0 && plan.expert_tp() < plan.tp)
    items.push_back(fmt::format("etp {}", plan.expert_tp()));
  if (plan.pp > 1) items.push_back(fmt::format("pp {}", plan.pp));
  if (plan.vpp > 1) items.push_back(fmt::format("vpp {}", plan.vpp));
  if (plan.schedule != PipelineSchedule::one_f_one_b) items.push_back(value_of(scenario, "plan.schedule"));
  if (plan.stage_layers.size() > 2) {
    items.push_back(fmt::format("{} of {}..{}..{} layers", lists_chunks(plan) ? "chunks" : "stages",
                                plan.stage_layers.front(), std::ranges::max(plan.stage_layers),
                                plan.stage_layers.back()));
  } else if (!plan.stage_layers.empty()) {
    items.push_back(fmt::format("stages of {} layers", fmt::join(plan.stage_layers, " and ")));
  }
  items.push_back(fmt::format("dp {}", scenario.replicas()));
  items.push_back(fmt::format("ZeRO-{}", plan.zero));
  if (plan.shard_group) items.back() += fmt::format(" in {}s", *plan.shard_group);
  // A search turns it off only for these two.
  if (!plan.overlap_dp && (plan.schedule == PipelineSchedule::dualpipev || plan.overlap_micro_batches))
    items.emplace_back("no overlap_dp");
  items.push_back(fmt::format("micro-batch {}", plan.micro_batch));
  if (plan.recompute != Recompute::none) {
    items.push_back(plan.recompute_layers ? "recompute " + counted(*plan.recompute_layers, "layer")
                                          : value_of(scenario, "plan.recompute") + " recompute");
  }
  if (plan.recompute_vision && scenario.model.vision)
    items.emplace_back(*plan.recompute_vision ? "tower recomputed" : "tower kept");
  if (const std::string offload = value_of(scenario, "plan.offload"); offload != "[]")
    items.push_back("offload " + offload);
  std::ranges::move(option_items(plan), std::back_inserter(items));
  for (std::size_t i = 0; i + 1 < items.size(); ++i) items[i] += ",";
  items.insert(items.begin(), framework_label(scenario) + ":");
  return items;
}

/// A line of figures, and the plan or a remark that follows it.
struct Line {
  Row cells;
  Names words;
};

std::string plan_table(Row heading, const std::vector<Line>& lines, const std::string& alignment) {
  std::vector<Row> rows = chained({std::move(heading)}, mapped(lines, &Line::cells));
  // A last column of one mark makes all rows equally wide.
  for (Row& row : rows) {
    row.resize(alignment.size());
    row.emplace_back("|");
  }
  std::istringstream stream(table(rows, alignment + "l"));
  std::string text;
  std::string figures;
  for (std::size_t row = 0; std::getline(stream, figures); ++row) {
    figures.pop_back();
    text += wrapped(figures, row == 0 ? Names{"plan"} : lines[row - 1].words);
  }
  return text;
}

std::string gib(int64_t bytes) { return fmt::format("{:.1f}", in_gib(bytes)); }

Line ranked_line(const std::string& label, const PlannedJob& planned) {
  const Estimate& estimate = planned.estimate;
  return {{label, format_seconds(estimate.step_s), percent(estimate.mfu), gib(estimate.memory.peak_reserved),
           estimate.bottleneck_name},
          plan_phrases(planned.job.scenario())};
}

/// A line of a table that compares jobs on different cards.
Line cluster_line(const std::string& label, const PlannedJob& planned) {
  const Estimate& estimate = planned.estimate;
  const Cluster& cluster = planned.job.scenario().cluster;
  Line line{{label, fmt::format("{} x {}", cluster.cards, printable(cluster.card.name)),
             format_seconds(estimate.step_s), fmt::format("{:.0f}", estimate.tokens_per_s_per_card),
             percent(estimate.mfu), gib(estimate.memory.peak_reserved)},
            plan_phrases(planned.job.scenario())};
  if (!estimate.fits) line.words.insert(line.words.begin(), misfit_text(planned) + ".");
  return line;
}

std::string cluster_table(const std::vector<Line>& lines) {
  return plan_table({"", "cards", "step", "tok/s/card", "MFU", "GiB"}, lines, "llrrrr");
}

/// The frameworks of all the searches, as in "mindspeed or deepspeed".
std::string frameworks_text(std::span<const SearchResult> searches) {
  Names names;
  for (const SearchResult& result : searches) {
    const Scenario& request = result.request.scenario();
    for (const std::string& name : request.framework.is_named ? Names{framework_label(request)} : result.frameworks) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return one_of(names);
}

std::string request_text(std::span<const SearchResult> searches, Verbosity verbosity) {
  const SearchResult& result = searches.front();
  const bool with_cluster = searches.size() == 1;
  const Scenario& request = result.request.scenario();
  std::string text =
      "\nThe job: " + printable(request.model.name) + (with_cluster ? " on " + cluster_text(request.cluster) : "\n");
  text += labelled("job", {frameworks_text(searches), std::string(name_of(request.precision.dtype)),
                           fmt::format("sequences of {}", counted(request.train.seq, "token"))});
  text += trained_parts_lines(request) + samples_lines(request.train);
  if (with_cluster) text += labelled("batch", {examples_text(request.train, request.train.global_batch)});
  Names held;
  for (const std::string& key : result.held) {
    const std::string value = value_of(request, key);
    if (!value.empty()) held.push_back(key.substr(key.find('.') + 1) + "=" + value);
  }
  text += labelled("held", held);
  text += labelled("margin", {fmt::format("{:g}% of each card's HBM budget stays unreserved in the first steps",
                                          100 * result.margin)});
  for (const std::string& note : notes_on_estimate(request)) text += paragraph(note, "  note        ");
  if (request.framework.is_named && !framework_remark(request).empty()) {
    text += paragraph(framework_remark(request), "  framework   ");
  }
  return text + unmodelled_lines(request) +
         (with_cluster ? defaults_text(defaults_behind_estimate(request), verbosity) : "");
}

std::string ranking_text(const SearchResult& result) {
  std::vector<Line> lines;
  for (const PlannedJob& planned : result.plans) {
    const bool ties = !lines.empty() && result.ties(planned);
    lines.push_back(ranked_line(fmt::format("{}{}", lines.size() + 1, ties ? " tie" : ""), planned));
  }
  if (result.baseline) lines.push_back(ranked_line("as is", *result.baseline));
  if (result.packed) lines.push_back(ranked_line("packed", *result.packed));
  const Estimate& winner = result.plans[0].estimate;
  std::string text = fmt::format("\nThe best of {} considered, {} of them compiled. Emulated figures:\n",
                                 counted(result.considered, "plan"), result.evaluated) +
                     plan_table({"", "step", "MFU", "GiB", "limit"}, lines, "lrrrl");
  if (result.plans.size() > 1 && result.ties(result.plans[1])) {
    text += paragraph(fmt::format("A tie is within {} of the winner, which is the estimate's likely error.",
                                  percent(result.tie_share())),
                      "  ");
  }
  for (const std::string& remark : ranking_remarks(result)) text += paragraph(remark, "  ");
  const Scenario& scenario = result.plans[0].job.scenario();
  text += (winner.too_close_to_call ? "\nThe winner, whose fit is too close to call:\n" : "\nThe winner:\n") +
          speed_lines(winner) + memory_lines(winner.memory) + host_memory_lines(scenario.cluster, winner.memory) +
          load_lines(scenario, winner);
  if (!scenario.plan.stage_layers.empty())
    text += paragraph(value_of(scenario, "plan.stage_layers"),
                      lists_chunks(scenario.plan) ? "  chunks      " : "  stages      ");
  text += paragraph(winner.bottleneck, "  bottleneck  ") + likely_error_lines(winner.likely_error);
  if (result.plans.size() > 1) text += paragraph(why_slower(winner, result.plans[1].estimate), "  runner-up   ");
  if (const auto& baseline = result.baseline) {
    text += paragraph(baseline->estimate.fits ? fmt::format("The winner is {:.2f} times as fast as the imported plan.",
                                                            baseline->estimate.step_s / winner.step_s)
                                              : misfit_text(*baseline) + ".",
                      "  as is       ");
  }
  return text;
}

std::string front_text(const SearchResult& result) {
  if (result.front.size() < 2) return "";
  std::vector<Line> lines;
  for (const PlannedJob& planned : result.front) {
    const Estimate& estimate = planned.estimate;
    lines.push_back({{gib(estimate.memory.peak_reserved), format_seconds(estimate.step_s),
                      lines.empty() ? "" : percent_over(estimate.step_s, result.front[0].estimate.step_s)},
                     plan_phrases(planned.job.scenario())});
  }
  return "\nTime against memory:\n" + plan_table({"GiB", "step", ""}, lines, "rrr");
}

std::string nearest_miss_text(const SearchResult& result) {
  if (!result.nearest_miss) return "\n" + paragraph("No plan is valid: " + result.obstacle + ".");
  const Scenario& scenario = result.nearest_miss->job.scenario();
  const MemoryBytes& memory = result.nearest_miss->estimate.memory;
  std::string text = "\nNo plan fits. The nearest miss, in emulated figures:\n" +
                     wrapped("  plan        ", plan_phrases(scenario)) + memory_lines(memory) +
                     host_memory_lines(scenario.cluster, memory);
  if (result.nearest_miss->estimate.fits_up_to_tokens) text += labelled("samples", {misfit_text(*result.nearest_miss)});
  if (const int64_t short_bytes = search::bytes_into_margin(memory, result.margin); short_bytes > 0) {
    text += labelled("short by", {format_bytes(short_bytes) + " a card, with the margin"});
  }
  return text + "Try --fewest-cards, a shorter --seq, a smaller --margin, or --free for a key that is held.\n";
}

std::string move_text(const PlannedJob& today, const SearchResult& result) {
  std::vector<Line> lines = {cluster_line("today", today)};
  if (result.baseline) lines.push_back(cluster_line("as is", *result.baseline));
  if (!result.plans.empty()) lines.push_back(cluster_line("best", result.plans[0]));
  std::string text = "\nThe move, in emulated figures:\n" + cluster_table(lines);
  if (result.plans.empty()) return text;
  const Estimate& best = result.plans[0].estimate;
  return text + paragraph(fmt::format(
                              "With the best plan, a card trains {:.2f} times the tokens that one does today under {}.",
                              best.tokens_per_s_per_card / today.estimate.tokens_per_s_per_card,
                              printable(today.job.scenario().framework.name)),
                          "  ");
}

std::string comparison_text(const PlanResult& report, Verbosity verbosity) {
  std::vector<Line> lines;
  if (report.today) lines.push_back(cluster_line("today", *report.today));
  std::string reasons;
  Names batches;
  const bool lists_several =
      std::ranges::any_of(report.searches, [](const SearchResult& result) { return result.plans.size() > 1; });
  for (const SearchResult& result : report.searches) {
    const Scenario& request = result.request.scenario();
    const std::string cards = fmt::format("{} x {}", request.cluster.cards, printable(request.cluster.card.name));
    const std::string batch = std::to_string(request.train.global_batch);
    if (std::ranges::count(batches, batch) == 0) batches.push_back(batch);
    if (!result.plans.empty()) {
      for (const PlannedJob& planned : result.plans) lines.push_back(cluster_line("", planned));
    } else if (result.nearest_miss) {
      lines.push_back(
          {{"", cards, "", "", "", gib(result.nearest_miss->estimate.memory.peak_reserved)}, {"nothing fits"}});
    } else {
      lines.push_back({{"", cards}, {"no plan is valid"}});
      reasons += paragraph(fmt::format("On {}, {}.", cards, result.obstacle), "  ");
    }
  }
  return fmt::format("The best plan{} on each, in emulated figures:\n", lists_several ? "s" : "") +
         cluster_table(lines) + reasons + request_text(report.searches, verbosity) +
         paragraph(fmt::format("{} sequences{}", fmt::join(batches, ", "),
                               batches.size() > 1 ? ", growing with the cards; --global-batch fixes it" : ""),
                   "  batch       ");
}

}  // namespace

std::string misfit_text(const PlannedJob& planned) {
  const Names unsure = mapped(could_flip_verdict(planned.job.scenario(), planned.estimate),
                              [](const Unmodelled& each) { return printable(each.setting); });
  if (!unsure.empty()) return fmt::format("May or may not fit, since {} is not modelled", one_of(unsure));
  const auto& tokens = planned.estimate.fits_up_to_tokens;
  return tokens ? fmt::format("Fits up to {} tokens a sample", *tokens) : "Does not fit";
}

std::string plan_summary(const Scenario& scenario) { return fmt::format("{}", fmt::join(plan_phrases(scenario), " ")); }

Names ranking_remarks(const SearchResult& result) {
  Names remarks;
  if (std::ranges::any_of(result.plans, [&](const PlannedJob& planned) {
        return search::bytes_into_margin(planned.estimate.memory, result.margin) > 0;
      })) {
    remarks.emplace_back(
        "What is reserved inside the margin is a long run's cache, which the allocator gives back "
        "before it fails.");
  }
  if (result.packed) {
    remarks.push_back(
        fmt::format("With train.batching=pack a card trains on {:.0f} tokens/s, and the winner on {:.0f}. "
                    "A packed step has more samples, so lower train.global_batch to match.",
                    result.packed->estimate.tokens_per_s_per_card, result.plans[0].estimate.tokens_per_s_per_card));
  }
  return remarks;
}

std::string why_slower(const Estimate& winner, const Estimate& other) {
  if (other.step_s <= winner.step_s) return "It takes the same time, and is no simpler.";
  const auto extra_s = [&](const StepPart& part) { return other.time.*part.seconds - winner.time.*part.seconds; };
  const auto [gained, lost] = std::ranges::minmax(kStepParts, {}, extra_s);
  std::string text =
      fmt::format("It is {} slower: it spends {} more on {}", format_seconds(other.step_s - winner.step_s),
                  format_seconds(extra_s(lost)), lost.in_sentence);
  if (-extra_s(gained) > extra_s(lost) / 10) {
    text += fmt::format(", and {}{} less on {}", -extra_s(gained) < extra_s(lost) ? "only " : "",
                        format_seconds(-extra_s(gained)), gained.in_sentence);
  }
  return text + ".";
}

std::string plan_text(const PlanResult& report, Verbosity verbosity) {
  if (report.searches.size() > 1) return comparison_text(report, verbosity);
  const SearchResult& result = report.searches.front();
  std::string text;  // each part opens with a blank line
  if (report.fewest_cards && !result.plans.empty()) {
    text += fmt::format("\nThe fewest cards that fit: {}.\n", result.request.scenario().cluster.cards);
  }
  if (report.today) text += move_text(*report.today, result);
  text += result.plans.empty() ? nearest_miss_text(result) : ranking_text(result) + front_text(result);
  return text.substr(1) + request_text(report.searches, verbosity);
}

}  // namespace shardlab::report
