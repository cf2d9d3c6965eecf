#include "app/report/run_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "app/report/estimate_text.h"
#include "app/report/layout.h"
#include "app/report/out_of_memory_text.h"
#include "app/report/scenario_text.h"
#include "app/report/status.h"
#include "core/units.h"
#include "scenario/document.h"

namespace shardlab::report {
namespace {

std::string miniature_lines(const Miniature& miniature) {
  Names shape = {format_count(miniature.parameters) + " parameters",
                 counted(miniature.layers, "layer"),
                 fmt::format("hidden {}", miniature.hidden),
                 fmt::format("ffn {}", miniature.ffn),
                 fmt::format("{} ({} KV)", counted(miniature.heads, "head"), miniature.kv_heads),
                 fmt::format("vocab {}", miniature.vocab)};
  if (miniature.experts > 0)
    shape.push_back(fmt::format("{} of {}", miniature.top_k, counted(miniature.experts, "expert")));
  Names placement = {fmt::format("{} of {} a step on {}", counted(miniature.global_batch, "sequence"),
                                 counted(miniature.seq, "token"), counted(miniature.cards, "card"))};
  for (const auto& [axis, size] : {std::pair{"tp", miniature.tp},
                                   {"cp", miniature.cp},
                                   {"ep", miniature.ep},
                                   {"pp", miniature.pp},
                                   {"vpp", miniature.vpp}}) {
    if (size > 1) placement.push_back(fmt::format("{} {}", axis, size));
  }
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

std::string outcome(const RunResult& result) {
  const std::string steps = counted(std::ssize(result.steps), "step");
  if (result.status == RunStatus::completed) return fmt::format("Completed {}.\n", steps);
  return fmt::format("The emulated job failed after {}: {}.\n", steps, name_of(result.status));
}

std::string event_lines(const RunResult& result) {
  constexpr int64_t kShown = 5;
  const int64_t earlier = std::max<int64_t>(std::ssize(result.events) - kShown, 0);
  std::string text = earlier > 0 ? labelled("events", {fmt::format("{} earlier, which --json lists", earlier)}) : "";
  for (const Event& event : std::span(result.events).subspan(earlier)) {
    const std::string card = event.card ? fmt::format(", card {}", *event.card) : "";
    text += labelled("event", {fmt::format("step {}{}: {}", event.step, card, event.message)});
  }
  return text;
}

}  // namespace

RunText::RunText(const Scenario& scenario, Estimate estimate, const std::optional<Miniature>& miniature)
    : scenario_(&scenario), estimate_(std::move(estimate)), miniature_(miniature) {}

std::string RunText::header() const {
  std::string text = "Emulated at full size: " + scenario_text(*scenario_, estimate_.parameters);
  text += miniature_ ? "Really trained on this host: a miniature of it\n" + miniature_lines(*miniature_)
                     : "Really trained on this host: that same model\n";
  const std::filesystem::path& data = scenario_->train.data;
  return text + labelled("data", {data.empty() ? "the built-in language" : printable(data.string())}) +
         defaults_text(scenario_->defaults);
}

std::string RunText::column_titles() const {
  std::string trained = trained_columns("step", "loss", "grad norm", "lr");
  if (scales_loss()) trained += scale_column("loss scale");
  return fmt::format("\n{:<{}}  |  {}\n{}{}\n", miniature_ ? "  miniature, really trained" : "  really trained",
                     trained.size(), "full size, emulated, for a card", trained,
                     emulated_columns("step time", "peak HBM", "link traffic"));
}

std::string RunText::step_line(const StepRecord& record) const {
  std::string line = trained_columns(std::to_string(record.step), fmt::format("{:.4f}", record.loss),
                                     fmt::format("{:#.4g}", record.grad_norm), fmt::format("{:.2e}", record.lr));
  if (scales_loss()) line += scale_column(fmt::format("{:.8g}", record.loss_scale));
  const SentBytes& sent = estimate_.sent;
  line += emulated_columns(format_seconds(record.step_s), format_bytes(estimate_.memory.peak_reserved),
                           format_bytes(sent.card_link + sent.pcie + sent.network));
  return line + (record.skipped ? "  skipped\n" : "\n");
}

std::string RunText::summary(const RunResult& result, const HostUse& host) const {
  if (result.out_of_memory) return "\n" + out_of_memory_text(*result.out_of_memory);
  std::string text = "\n" + outcome(result) + event_lines(result);
  if (!result.steps.empty()) text += trained_lines(result) + emulated_lines(result);
  return text + fmt::format("Measured on this host: {} in {}\n", format_seconds(host.elapsed_s),
                            counted(host.processes, "process", "processes"));
}

std::string RunText::trained_lines(const RunResult& result) const {
  std::vector<std::string> loss = {
      fmt::format("{:.4f} -> {:.4f}", result.steps.front().loss, result.steps.back().loss)};
  if (result.data_entropy_nats) loss.push_back(fmt::format("the data's entropy is {:.4f}", *result.data_entropy_nats));
  const auto skipped = std::ranges::count(result.steps, true, &StepRecord::skipped);
  if (skipped > 0) loss.push_back(counted(skipped, "step") + " skipped");
  std::string text = miniature_ ? "Miniature, really trained:\n" : "Really trained:\n";
  text += labelled("loss", loss);
  if (result.routing) text += routing_lines(*result.routing, scenario_->plan.ep > 1);
  if (!result.weights_digest.empty()) text += labelled("weights", {"digest " + result.weights_digest});
  return text;
}

std::string RunText::emulated_lines(const RunResult& result) const {
  return "Full size, emulated:\n" + speed_lines(estimate_) + memory_lines(result.memory) +
         host_memory_lines(scenario_->cluster, result.memory) + traffic_lines(result.sent);
}

std::string progress_bar(int steps_done, int steps, double elapsed_s) {
  constexpr int64_t kCells = 24;
  const int64_t filled = kCells * steps_done / steps;
  std::string bar =
      fmt::format("[{}{}] {}/{} steps", std::string(filled, '#'), std::string(kCells - filled, '-'), steps_done, steps);
  if (steps_done == 0) return bar;
  return bar +
         fmt::format(", about {:.0f} s left on this host", std::ceil(elapsed_s / steps_done * (steps - steps_done)));
}

}  // namespace shardlab::report
