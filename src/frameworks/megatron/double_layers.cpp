// LongCat's layer, which has two attention blocks, two MLPs, and experts beside the first MLP. It has the weights and
// the work of two of ours: one whose shared expert is that MLP, and a dense one.
#include <boost/algorithm/string/join.hpp>
#include <cmath>

#include "frameworks/megatron/table.h"
#include "scenario/plan_layers.h"

namespace shardlab::frameworks {
namespace {

constexpr const char* kCountsOfLayers =
    "num-layers num-layers-per-virtual-pipeline-stage num-layer-list recompute-num-layers recompute-*-num-layers";

void double_counts(MegatronJob& job) {
  for (const auto& option : job.given()) {
    const bool lists_empty = option.first == "noop-layers";
    if (!lists_empty && !is_listed(kCountsOfLayers, option.first)) continue;
    const Value written = job.known({option.first}).value();
    Names counts;
    for (const std::string& word : listed_words(written.scalar)) {
      const int64_t doubled = 2 * Claims::with_text(written, word).integer(0, kMaxLayers / 2);
      counts.push_back(lists_empty ? fmt::format("{},{}", doubled, doubled + 1) : std::to_string(doubled));
    }
    job.add_from(option.first, written, boost::join(counts, ","));
  }
}

/// Experts that compute nothing take their share of each token's choices.
void drop_idle_experts(MegatronJob& job) {
  const auto idle = job.accept({"num-zero-experts"});
  if (!idle) return;
  const auto experts = static_cast<double>(job.count({"num-experts"}, 1));
  const double working = job.number({"moe-router-topk"}, 2) * experts / (experts + idle->number(0, 1e6));
  job.add_from("moe-router-topk", *idle, std::to_string(std::max<int64_t>(1, std::llround(working))));
  job.leave_out("num-zero-experts", Difference::other_time,
                "adds experts that compute nothing, and each token is taken to choose its even share of them");
}

}  // namespace

void split_double_layers(MegatronJob& job) {
  if (job.own_spec() != "longcat" || !job.find({"ffn-hidden-size"}) || !job.find({"moe-ffn-hidden-size"})) return;
  double_counts(job);
  drop_idle_experts(job);
  const Value spec = job.find({"spec"}).value();
  job.add_from("moe-shared-expert-intermediate-size", spec, job.find({"ffn-hidden-size"}).value().scalar);
  job.add_from("spec", spec, spec_value("deepseek"));
  job.leave_out(
      "spec", Difference::other_values,
      "adds the experts' output after a layer's second MLP, and is taken as two layers that add it after the first");
  job.claims.switches.insert(kDoubleLayers);
}

void read_second_halves(MegatronJob& job) {
  if (!job.claims.switches.contains(kDoubleLayers)) return;
  std::vector<double> dense;
  for (int64_t layer = 1; layer < job.claims.find("model.layers")->setting.integer(1, kMaxLayers); layer += 2)
    dense.push_back(static_cast<double>(layer));
  job.claims.withdraw("model.dense_layers");
  job.claims.add("model.dense_layers", Claims::with_numbers(job.place("spec"), dense));
  job.take("model.dense_ffn", {"ffn-hidden-size"});
  job.claims.derive("plan.recompute_interval", job.place("spec"), Basis::by_default, [](const Scenario& s) {
    return s.plan.recompute == Recompute::full && !s.plan.recompute_layers ? std::optional(2) : std::nullopt;
  });
}

void join_double_layers(OptionWriter& w) {
  if (!w.scenario.switches.contains(kDoubleLayers)) return;
  for (auto& [name, value] : w.options) {
    if (name != "noop-layers" && !is_listed(kCountsOfLayers, name)) continue;
    Names counts;
    for (const std::string& word : listed_words(value)) {
      if (name != "noop-layers" || std::stoi(word) % 2 == 0) counts.push_back(std::to_string(std::stoi(word) / 2));
    }
    value = boost::join(counts, ",");
  }
}

bool splits_a_double_layer(const Scenario& scenario) {
  if (!scenario.switches.contains(kDoubleLayers)) return false;
  const Plan& plan = scenario.plan;
  std::vector<int> counts = layers_by_chunk(plan, scenario.model.layers);
  for (const int layers : {plan.recompute_activation, plan.recompute_norm, plan.swap_attention, plan.recompute_mlp})
    counts.push_back(layers % kEveryLayer / plan.vpp);
  if (plan.recompute == Recompute::full)
    counts.push_back(plan.recompute_layers ? *plan.recompute_layers / plan.vpp : plan.recompute_interval);
  return std::ranges::any_of(counts, [](int count) { return count % 2 != 0; });
}

}  // namespace shardlab::frameworks
