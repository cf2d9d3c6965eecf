#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>

#include "app/monitor/monitor.h"

namespace shardlab::monitor {
namespace {

/// The format wants UTF-8, and has these three escapes.
std::string label(const std::string& name, const std::string& text) {
  std::string value = boost::locale::conv::utf_to_utf<char>(text);
  for (const auto& [from, to] : {std::pair{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}})
    boost::replace_all(value, from, to);
  return fmt::format("{}=\"{}\"", name, value);
}

class Exposition {
 public:
  /// Only a counter's name may end in _total.
  Exposition& family(std::string_view name, std::string_view help) {
    name_ = fmt::format("shardlab_{}", name);
    text +=
        fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, name.ends_with("_total") ? "counter" : "gauge");
    return *this;
  }

  void sample(auto number, const std::string& labels = "") {
    const auto value = static_cast<double>(number);
    const std::string shown = std::isnan(value)   ? "NaN"
                              : std::isinf(value) ? (value > 0 ? "+Inf" : "-Inf")
                                                  : fmt::format("{}", value);
    text += fmt::format("{}{} {}\n", name_, labels.empty() ? "" : "{" + labels + "}", shown);
  }

  std::string text;

 private:
  std::string name_;
};

void add_step(Exposition& out, const RunState& state, const StepRecord& record) {
  const CompiledJob& job = *state.cards.job;
  const std::string trained = label("trained", state.so_far.miniature ? "miniature" : "full size");
  out.family("loss", "Loss of the last step, in nats.").sample(record.loss, trained);
  out.family("gradient_norm", "Gradient norm of the last step, before clipping.").sample(record.grad_norm, trained);
  out.family("loss_scale", "Loss scale after the last step.").sample(record.loss_scale, trained);
  out.family("learning_rate", "Learning rate of the last step.").sample(record.lr);
  out.family("emulated_step_seconds", "Emulated time of the last step.").sample(record.step_s);
  out.family("emulated_card_tokens_per_second", "Emulated tokens a second for each card.")
      .sample(job.program.tokens_per_step / record.step_s / job.scenario.cluster.cards);
}

void add_cards(Exposition& out, const RunState& state) {
  const CardSpec& spec = state.cards.job->scenario.cluster.card;
  const std::vector<CardReading> cards = listed_cards(state.cards);
  const auto add = [&](std::string_view name, std::string_view help, const auto& figure) {
    out.family(name, help);
    for (const CardReading& card : cards)
      out.sample(std::invoke(figure, card), fmt::format(R"(card="{}",stage="{}")", card.card, card.stage));
  };
  add("emulated_card_health", "0 is OK, 1 a warning, 2 an alarm and 3 critical.", &CardReading::health);
  add("emulated_card_ai_core_ratio", "Share of the last step in which the card ran kernels.", &CardReading::core_share);
  add("emulated_card_hbm_bandwidth_ratio", "Share of the nominal HBM bandwidth that they used.",
      &CardReading::hbm_bandwidth_share);
  add("emulated_card_clock_ratio", "The card's clock over its nominal one.", &CardReading::clock_share);
  add("emulated_card_hbm_used_bytes", "HBM that the allocator and the communicators hold.",
      [&](const CardReading& card) { return card.between_steps.reserved_bytes + outside_bytes(spec, card); });
  add("emulated_card_hbm_peak_allocated_bytes", "The most that tensors have taken.",
      [](const CardReading& card) { return card.memory.peak_allocated; });
  out.family("emulated_card_hbm_capacity_bytes", "HBM that the runtime leaves to the job on each card.")
      .sample(spec.usable_hbm_bytes);
}

}  // namespace

std::string prometheus_text(const RunState& state) {
  const Scenario& scenario = state.cards.job->scenario;
  const std::vector<StepRecord>& steps = state.so_far.steps;
  Exposition out;
  out.family("job_info", "What is emulated.")
      .sample(1, label("model", scenario.model.name) + "," + label("card_type", scenario.cluster.card.name) + "," +
                     label("framework", scenario.framework.name));
  out.family("emulated_cards", "Cards in the job.").sample(scenario.cluster.cards);
  out.family("step", "The last step that was run; it falls after a rollback.").sample(state.step());
  out.family("planned_steps", "The step at which the run ends.").sample(scenario.train.steps);
  out.family("steps_total", "Steps run, repeats included.").sample(steps.size());
  out.family("skipped_steps_total", "Steps whose update was dropped.")
      .sample(std::ranges::count(steps, true, &StepRecord::skipped));
  out.family("emulated_seconds_total", "The emulated clock.").sample(state.clock_s);
  out.family("events_total", "Faults, findings and recoveries.");
  std::map<std::string, int64_t> counts;
  for (const Event& event : state.so_far.events) ++counts[event.kind];
  for (const auto& [kind, count] : counts) out.sample(count, label("kind", kind));
  if (!steps.empty()) add_step(out, state, steps.back());
  add_cards(out, state);
  return out.text;
}

}  // namespace shardlab::monitor
