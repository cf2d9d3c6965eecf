#include "app/report/text/sections.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/units.h"
#include "io/document.h"

namespace shardlab::report {
namespace {

/// "weights 1.57 GiB" for each amount that is not zero.
Names byte_items(std::initializer_list<std::pair<std::string_view, int64_t>> amounts) {
  Names items;
  for (const auto& [name, bytes] : amounts) {
    if (bytes != 0) items.push_back(fmt::format("{} {}", name, format_bytes(bytes)));
  }
  return items;
}

std::string training_line(const Estimate& estimate, int64_t tokens) {
  const double days = estimate.days_to_train(static_cast<double>(tokens));
  const std::string count = days < 10 ? fmt::format("{:.2g}", days) : fmt::format("{:.0f}", days);
  return labelled("training",
                  {fmt::format("{} {} for {} tokens", count, count == "1" ? "day" : "days", format_count(tokens)),
                   "if nothing fails"});
}

std::string verdict_lines(const Scenario& scenario, const Estimate& estimate) {
  std::string figures = "Emulated figures";
  if (estimate.fits_up_to_tokens) figures += fmt::format(" at {} tokens", scenario.train.seq);
  if (const auto& failure = estimate.out_of_memory) {
    figures += fmt::format(", if {} had no limit", failure->on_host ? "memory" : "HBM");
  }
  const std::string remark = framework_remark(scenario);
  return paragraph(fmt::format("{}. {}:", verdict_of(scenario, estimate), figures)) +
         (remark.empty() ? "" : paragraph(remark, "  framework   "));
}

}  // namespace

std::string verdict_of(const Scenario& scenario, const Estimate& estimate) {
  std::string text = estimate.fits ? "Fits" : "Does not fit";
  if (const auto& tokens = estimate.fits_up_to_tokens) text = fmt::format("Fits up to {} tokens a sample", *tokens);
  if (estimate.launch_fault.empty()) text += " under " + framework_label(scenario);
  if (estimate.too_close_to_call) text += " (too close to call)";
  if (estimate.out_of_memory && estimate.out_of_memory->step == 0) text += ": the job dies before step 1";
  if (estimate.launch_fault.empty()) return text;
  return fmt::format("{}, {} {}", text, estimate.fits || estimate.fits_up_to_tokens ? "but" : "and",
                     estimate.launch_fault);
}

std::string likely_error_lines(const std::optional<LikelyError>& error) {
  if (!error) return "";
  Names items = {"the step time is likely off by " + whole_percent(error->step_mean),
                 fmt::format("and by at most {} nine times in ten", whole_percent(error->step_nine_in_ten)),
                 "the peak memory by " + whole_percent(error->memory_mean),
                 fmt::format("going by {} of {} on {}", counted(error->timed_runs, "measured run"), error->framework,
                             error->card)};
  if (error->widening > 1) items.push_back(fmt::format("the nearest, widened {:g} times", error->widening));
  items.push_back(fmt::format("with {} of {} fit verdicts wrong", error->wrong_verdicts, error->runs));
  return labelled("accuracy", items);
}

std::string speed_lines(const Estimate& estimate) {
  Names parts;
  for (const StepPart& part : kStepParts) {
    if (const double seconds = estimate.time.*part.seconds; seconds != 0)
      parts.push_back(fmt::format("{} {}", part.label, format_seconds(seconds)));
  }
  return labelled("step time", {format_seconds(estimate.step_s),
                                fmt::format("{:.0f} tokens/s a card", estimate.tokens_per_s_per_card),
                                "MFU " + percent(estimate.mfu)}) +
         labelled("", parts) + ragged_lines(estimate);
}

std::string memory_lines(const MemoryBytes& memory) {
  return labelled("peak HBM", {fmt::format("{} reserved of {} on the fullest card", format_bytes(memory.peak_reserved),
                                           format_bytes(memory.budget)),
                               format_bytes(memory.peak_allocated) + " allocated",
                               format_bytes(memory.device) + " in use on the device"}) +
         labelled("", byte_items({{"weights", memory.weights},
                                  {"gradients", memory.gradients},
                                  {"optimizer", memory.optimizer},
                                  {"activations", memory.activations},
                                  {"buffers", memory.buffers}}));
}

std::string host_memory_lines(const Cluster& cluster, const MemoryBytes& memory) {
  if (memory.host == 0) return "";
  const int64_t node_bytes = memory.host * std::min(cluster.cards, cluster.cards_per_node);
  std::vector<std::string> items = {format_bytes(memory.host) + " held by the fullest rank",
                                    fmt::format("up to {} a node", format_bytes(node_bytes))};
  if (const int64_t capacity = cluster.card.host.memory_bytes; capacity > 0) {
    items.push_back(
        fmt::format("{} its {}", node_bytes > capacity ? "which is MORE than" : "of", format_bytes(capacity)));
  }
  return labelled("host memory", items);
}

std::string traffic_lines(const SentBytes& sent) {
  std::vector<std::string> items =
      byte_items({{"card links", sent.card_link}, {"PCIe", sent.pcie}, {"network", sent.network}});
  if (items.empty()) return labelled("sent", {"nothing"});
  items.back() += " (a step, by the card that sends most)";
  return labelled("sent", items);
}

std::string findings_text(const std::vector<Finding>& findings) {
  std::string text = findings.empty() ? "" : "\nFindings, which `shardlab lesson KIND` explains:\n";
  for (const Finding& finding : findings) text += paragraph(finding.message, "  " + finding.kind + ": ");
  return text;
}

std::string estimate_text(const Scenario& scenario, const Estimate& estimate, int64_t tokens, Verbosity verbosity) {
  std::string text = verdict_lines(scenario, estimate);
  text += speed_lines(estimate) + memory_lines(estimate.memory) + host_memory_lines(scenario.cluster, estimate.memory) +
          traffic_lines(estimate.sent) + load_lines(scenario, estimate);
  text += labelled("bottleneck", {estimate.bottleneck}) + training_line(estimate, tokens) +
          likely_error_lines(estimate.likely_error);
  if (const auto& failure = estimate.out_of_memory)
    text += remedies_text(*failure) + "\n" + memory_failure_text(*failure);
  text += findings_text(estimate.findings) + "\nThe job: " + scenario_text(scenario, estimate);
  for (const std::string& note : healthy_step_notes(scenario)) text += labelled("note", {note});
  return text + defaults_text(defaults_behind_estimate(scenario), verbosity);
}

}  // namespace shardlab::report
