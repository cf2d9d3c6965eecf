#include "app/report/text/run_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "app/report/text/sections.h"
#include "core/units.h"
#include "io/document.h"
#include "training/api/describe.h"

namespace shardlab::report {
namespace {

std::string miniature_lines(const Miniature& miniature, const Train& train) {
  Names shape = {format_count(miniature.parameters) + " parameters",
                 counted(miniature.layers, "layer"),
                 fmt::format("hidden {}", miniature.hidden),
                 fmt::format("ffn {}", miniature.ffn),
                 fmt::format("{} ({} KV)", counted(miniature.heads, "head"), miniature.kv_heads),
                 fmt::format("vocab {}", miniature.vocab)};
  if (miniature.experts > 0)
    shape.push_back(fmt::format("{} of {}", miniature.top_k, counted(miniature.experts, "expert")));
  if (miniature.vision_layers > 0) {
    shape.push_back(
        fmt::format("a tower of {} of width {}", counted(miniature.vision_layers, "layer"), miniature.vision_hidden));
  }
  Names placement = {fmt::format("{} of {} a step on {}", examples_text(train, miniature.global_batch),
                                 counted(miniature.seq, "token"), counted(miniature.cards, "card"))};
  std::ranges::copy(axis_sizes(miniature), std::back_inserter(placement));
  placement.emplace_back("with the same kind of plan and precision");
  return labelled("miniature", shape) + labelled("", placement);
}

std::string routing_lines(const RoutingImbalance& routing, bool spreads_experts) {
  Names items = {fmt::format("the busiest expert got {:.2f} x the mean", routing.experts)};
  if (spreads_experts) items.push_back(fmt::format("the busiest card {:.2f} x (plan.expert_skew)", routing.cards));
  return labelled("routing", items);
}

std::string trained_columns(std::string_view step, std::string_view loss, std::string_view norm, std::string_view lr) {
  return fmt::format("{:>6} {:>9} {:>10} {:>9}", step, loss, norm, lr);
}

std::string scale_column(std::string_view scale) { return fmt::format(" {:>11}", scale); }

std::string emulated_columns(std::string_view time, std::string_view memory, std::string_view sent) {
  return fmt::format("  | {:>10} {:>11} {:>12}", time, memory, sent);
}

bool is_plan_change(const Event& event) {
  using enum Policy;
  return std::ranges::any_of(std::array{expandable_segments, shrink_micro_batch, recompute, shard_more, offload, replan,
                                        switch_to_bf16, shrink},
                             [&](Policy policy) { return name_of(policy) == event.kind; });
}

/// "12 steps", or "8 steps since resuming from step 4, with 3 repeats".
std::string steps_run(const RunResult& result) {
  std::set<int> distinct;
  for (const StepRecord& record : result.steps) distinct.insert(record.step);
  std::string text = counted(std::ssize(distinct), "step");
  if (const auto resumed = std::ranges::find(result.events, "resumed", &Event::kind); resumed != result.events.end()) {
    text += fmt::format(" since resuming from step {}", resumed->step);
  }
  const int64_t repeats = std::ssize(result.steps) - std::ssize(distinct);
  return repeats > 0 ? fmt::format("{}, with {}", text, counted(repeats, "repeat")) : text;
}

/// The key whose policies would have answered the failure, if it has none.
std::string missing_policy_line(const Recovery& recovery, RunStatus status) {
  const char* hint = nullptr;
  if (status == RunStatus::diverged && recovery.on_nan.empty() && recovery.on_spike.empty()) hint = "on_nan=rollback";
  if (status == RunStatus::out_of_memory && recovery.on_oom.empty()) hint = "on_oom=replan";
  if (status == RunStatus::hung && recovery.on_hang.empty()) hint = "on_hang=restart";
  if (status == RunStatus::lost_card && recovery.on_card_loss.empty()) hint = "on_card_loss=restart";
  return hint == nullptr
             ? ""
             : labelled("recovery", {fmt::format("no policy is set for this; try --set recovery.{}", hint)});
}

}  // namespace

std::string outcome_line(const Scenario& scenario, const RunResult& result) {
  const std::string steps = steps_run(result);
  if (result.status == RunStatus::completed) return fmt::format("Completed {}.\n", steps);
  if (result.status == RunStatus::stopped) {
    return fmt::format("Stopped after {}. {}\n", steps,
                       scenario.checkpoint.dir.empty() ? "Nothing was saved, since checkpoint.dir is not set."
                                                       : "Add --resume to continue.");
  }
  return fmt::format("The emulated job failed after {}: {}.\n", steps, name_of(result.status));
}

bool changes_plan(const RunResult& result) { return std::ranges::any_of(result.events, is_plan_change); }

bool tried_remedies(const Scenario& scenario, const OutOfMemory& failure) {
  return scenario.faults.empty() || !failure.remedies.empty();
}

RunText::RunText(const Scenario& scenario, Estimate estimate, const std::optional<Miniature>& miniature)
    : scenario_(&scenario), estimate_(std::move(estimate)), miniature_(miniature) {}

std::string RunText::header(Verbosity verbosity) const {
  std::string text = "Emulated at full size: " + scenario_text(*scenario_, estimate_);
  text += fault_lines(*scenario_);
  if (scenario_->recovery.has_policies()) text += labelled("recovery", policy_items(scenario_->recovery));
  if (!scenario_->strategies.empty())
    text += labelled("note", {"strategies have no effect here; `drill` compares them"});
  if (const Checkpointing& checkpoint = scenario_->checkpoint; !checkpoint.dir.empty()) {
    text += labelled("checkpoint",
                     {"every " + counted(checkpoint.every, "step"), "in " + printable(checkpoint.dir.string())});
  }
  text += miniature_
              ? "Really trained on this host: a miniature of it\n" + miniature_lines(*miniature_, scenario_->train)
              : "Really trained on this host: that same model\n";
  const std::filesystem::path& data = scenario_->train.data;
  return text + labelled("data", {data.empty() ? "the built-in language" : printable(data.string())}) +
         defaults_text(scenario_->defaults, verbosity);
}

std::string RunText::column_titles() const {
  std::string trained = trained_columns("step", "loss", "grad norm", "lr");
  if (scales_loss()) trained += scale_column("loss scale");
  return fmt::format("\n{:<{}}  |  {}\n{}{}\n", miniature_ ? "  miniature, really trained" : "  really trained",
                     trained.size(), "full size, emulated, for a card", trained,
                     emulated_columns("step time", "peak HBM", "link traffic"));
}

std::string RunText::step_line(const StepRecord& record) {
  std::string line = trained_columns(std::to_string(record.step), fmt::format("{:.4f}", record.loss),
                                     fmt::format("{:#.4g}", record.grad_norm), fmt::format("{:.2e}", record.lr));
  if (scales_loss()) line += scale_column(fmt::format("{:.8g}", record.loss_scale));
  const SentBytes& sent = estimate_.sent;
  line += emulated_columns(format_seconds(record.step_s), format_bytes(record.peak_reserved_bytes),
                           plan_changed_ ? "-" : format_bytes(sent.card_link + sent.pcie + sent.network));
  if (record.step <= furthest_step_) line += "  again";
  furthest_step_ = std::max(furthest_step_, record.step);
  return line + (record.skipped ? "  skipped\n" : "\n");
}

std::string RunText::event_line(const Event& event) {
  plan_changed_ |= is_plan_change(event);
  Names words = split(event.message, " \n");
  words.insert(words.begin(), event.kind + (event.card ? fmt::format(", card {}:", *event.card) : ":"));
  return flowed(fmt::format("{:>6} > ", event.step > 0 ? std::to_string(event.step) : ""), words, 10);
}

std::string RunText::summary(const RunResult& result, int processes, double elapsed_s) const {
  if (result.out_of_memory && tried_remedies(*scenario_, *result.out_of_memory))
    return findings_text(result.findings) + "\n" + out_of_memory_text(*result.out_of_memory);
  std::string text = findings_text(result.findings) + "\n";
  if (result.out_of_memory) text += memory_failure_text(*result.out_of_memory) + "\n";
  text += outcome_line(*scenario_, result);
  text += labelled("events", event_counts(result.events));
  if (!scenario_->faults.empty()) text += missing_policy_line(scenario_->recovery, result.status);
  if (!result.steps.empty()) text += trained_lines(result) + emulated_lines(result);
  return text + fmt::format("Measured on this host: {} in {}\n", format_seconds(elapsed_s),
                            counted(processes, "process", "processes"));
}

std::string RunText::trained_lines(const RunResult& result) const {
  std::vector<std::string> loss = {
      fmt::format("{:.4f} -> {:.4f}", result.steps.front().loss, result.steps.back().loss)};
  if (result.data_entropy_nats) loss.push_back(fmt::format("the data's entropy is {:.4f}", *result.data_entropy_nats));
  const auto skipped = std::ranges::count(result.steps, true, &StepRecord::skipped);
  if (skipped > 0) loss.push_back(counted(skipped, "step") + " skipped");
  std::string text = miniature_ ? "Miniature, really trained:\n" : "Really trained:\n";
  text += labelled("loss", loss);
  Names others;
  if (const StepRecord* latest = result.steps.empty() ? nullptr : &result.steps.back()) {
    if (latest->mtp_loss) others.push_back(fmt::format("multi-token prediction {:.4f}", *latest->mtp_loss));
    if (latest->balance_loss) others.push_back(fmt::format("balance {:.4f}", *latest->balance_loss));
  }
  if (!others.empty()) text += labelled("other losses", others);
  if (const StepRecord& latest = result.steps.back(); latest.reward_accuracy && latest.reward_margin) {
    text += labelled("pairs", {whole_percent(*latest.reward_accuracy) + " of the last step's are ranked rightly",
                               fmt::format("by a mean margin of {:.4g}", *latest.reward_margin)});
  }
  if (result.routing) text += routing_lines(*result.routing, scenario_->plan.ep > 1);
  text += gradient_lines(result.gradients);
  if (!result.weights_digest.empty()) text += labelled("weights", {"digest " + result.weights_digest});
  return text;
}

std::string RunText::emulated_lines(const RunResult& result) const {
  // The estimate is of the first plan.
  const std::string speed =
      changes_plan(result) ? labelled("step time", {format_seconds(result.steps.back().step_s) + " in the last step",
                                                    format_seconds(estimate_.step_s) + " under the first plan"})
                           : speed_lines(estimate_);
  return "Full size, emulated:\n" + clock_lines(result.clock) + speed + memory_lines(result.memory) +
         host_memory_lines(scenario_->cluster, result.memory) + traffic_lines(result.sent) +
         load_lines(*scenario_, estimate_) + likely_error_lines(likely_error(*scenario_));
}

std::string progress_bar(int steps_done, int steps, int64_t steps_run, double elapsed_s) {
  constexpr int64_t kCells = 24;
  const int64_t filled = kCells * steps_done / steps;
  std::string bar =
      fmt::format("[{}{}] {}/{} steps", std::string(filled, '#'), std::string(kCells - filled, '-'), steps_done, steps);
  if (steps_run == 0) return bar;
  return bar + fmt::format(", about {:.0f} s left on this host",
                           std::ceil(elapsed_s / static_cast<double>(steps_run) * (steps - steps_done)));
}

}  // namespace shardlab::report
