// Reads and writes the options of recompute. MindSpeed's own are in mindspeed/core/memory/.
#include <algorithm>

#include "frameworks/megatron/table.h"
#include "scenario/plan_layers.h"

namespace shardlab::frameworks {
namespace {

constexpr const char* kPerStage = "enable-recompute-layers-per-pp-rank";

/// Megatron counts the layers of each chunk, and takes a count past the last as all, for which this gives nothing.
std::optional<int64_t> layers_of_stage(const Value& count, bool per_stage, const Scenario& s) {
  const int64_t layers = count.integer(0, kMaxLayers) * (per_stage ? 1 : s.plan.vpp);
  return layers < std::ranges::max(layers_by_stage(s.plan, s.model.layers)) ? std::optional(layers) : std::nullopt;
}

/// With no count, it is on in every layer after the `skipped` ones.
void read_saver(MegatronJob& job, KeyName key, std::string_view name, const std::optional<Value>& count,
                const std::optional<Value>& skipped = {}) {
  job.imply_on_ascend(key, name, [count, skipped, per_stage = job.has({kPerStage})](const Scenario& s) {
    const int64_t all = std::ranges::max(layers_by_stage(s.plan, s.model.layers));
    const int64_t left = skipped ? all - layers_of_stage(*skipped, per_stage, s).value_or(all) : all;
    const int64_t layers = std::min(count ? layers_of_stage(*count, per_stage, s).value_or(all) : all, left);
    return layers < all ? std::to_string(layers) : "true";
  });
}

/// The options of full recompute then say which layers swap, and recompute their MLP: swap_attention/adaptor.py.
void read_swap(MegatronJob& job, const std::optional<Value>& method, const std::optional<Value>& layers) {
  const bool is_block = method && method->choice({"uniform", "block"}) == 1;
  if (is_block && !layers) return;
  read_saver(job, "plan.swap_attention", "swap-attention", is_block ? layers : std::nullopt);
  if (method || layers)
    read_saver(job, "plan.recompute_mlp", "swap-attention", method && !is_block ? std::nullopt : layers);
}

int layers_at_most(const Scenario& s) { return s.plan.vpp * std::ranges::max(layers_by_chunk(s.plan, s.model.layers)); }

/// The count that --recompute-num-layers must give under the block method or a swap; 0 if it gives none.
int write_method(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  if (plan.recompute == Recompute::selective) w.add("recompute-granularity", "selective");
  if (plan.swap_attention > 0) {
    w.add_if(true, "swap-attention");
    if (plan.swap_attention < kEveryLayer) {
      w.add("recompute-granularity", "full");
      w.add("recompute-method", "block");
    }
    return std::min(plan.recompute_mlp, layers_at_most(w.scenario));
  }
  if (plan.recompute != Recompute::full || plan.recompute_layers == 0) return 0;
  w.add("recompute-granularity", "full");
  w.add_if(plan.recompute_in_advance, "recompute-in-advance");
  const bool needs_block = plan.recompute_activation > 0 || plan.recompute_norm > 0 || plan.recompute_in_advance;
  const bool is_block = w.has("recompute-method") && w.present.at("recompute-method") == "block";
  if (!plan.recompute_layers && (plan.recompute_interval > 1 || !(needs_block || is_block))) {
    w.add("recompute-method", "uniform");
    w.add("recompute-num-layers", plan.recompute_interval);
    return 0;
  }
  w.add("recompute-method", "block");
  return plan.recompute_layers.value_or(layers_at_most(w.scenario));
}

}  // namespace

void read_megatron_recompute(MegatronJob& job) {
  const auto granularity = job.known({"recompute-granularity"});
  const auto method = job.known({"recompute-method", "activations-checkpoint-method"});
  const auto layers = job.known({"recompute-num-layers", "activations-checkpoint-num-layers", "checkpoint-num-layers"});
  const bool per_stage = job.has({kPerStage});
  const bool swaps = job.has({"swap-attention"});
  const bool advances = job.has({"recompute-in-advance"}) && !swaps;  // which turns on full recompute by blocks
  // These pass over the layers of --recompute-num-layers, even where nothing recomputes those.
  const bool is_idle = !granularity && !swaps && !advances && !job.has({"checkpoint-activations"});
  for (const auto& [key, name] : {std::pair{"plan.recompute_activation"_key, "recompute-activation-function"},
                                  {"plan.recompute_norm"_key, "recompute-norm"}}) {
    const std::string counter = fmt::format("{}-num-layers", name);
    if (job.has({name})) read_saver(job, key, name, job.known({counter}), is_idle ? layers : std::nullopt);
  }
  if (swaps) read_swap(job, method, layers);
  if (advances) job.imply_on_ascend("plan.recompute_in_advance", "recompute-in-advance", "true");
  if (job.has({"recompute-activations"}))
    return job.imply("plan.recompute", "recompute-activations", "selective", true);

  const bool is_old_full = job.has({"checkpoint-activations"}) || job.find({"activations-checkpoint-method"});
  const bool is_full = is_old_full || advances || (granularity && granularity->choice({"selective", "full"}) == 1);
  if (!is_full)
    return job.imply("plan.recompute", "recompute-granularity", granularity ? "selective" : "none",
                     granularity.has_value());
  if (swaps) {
    job.claims.derive_text("plan.recompute", job.place("recompute-granularity"), Basis::written,
                           [](const Scenario& s) { return s.cluster.ascend ? "none" : "full"; });
  } else {
    job.imply("plan.recompute", "recompute-granularity", "full", true);
  }
  if (!layers) return;
  if (!advances && (!method || method->choice({"uniform", "block"}) == 0)) {
    if (!swaps) job.claims.add("plan.recompute_interval", *layers);
    return;
  }
  job.claims.derive("plan.recompute_layers", *layers, Basis::written, [=](const Scenario& s) {
    return swaps && s.cluster.ascend ? std::nullopt : layers_of_stage(*layers, per_stage, s);
  });
}

void write_recompute(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  std::vector<std::pair<std::string, int>> counts;
  if (const int layers = write_method(w); layers > 0) counts.emplace_back("recompute-num-layers", layers);
  for (const auto& [layers, name] : {std::pair{plan.recompute_activation, "recompute-activation-function"},
                                     {plan.recompute_norm, "recompute-norm"}}) {
    w.add_if(layers > 0, name);
    if (layers % kEveryLayer != 0) counts.emplace_back(fmt::format("{}-num-layers", name), layers);
  }
  const bool counts_by_stage =
      std::ranges::any_of(counts, [&](const auto& count) { return count.second % plan.vpp != 0; });
  for (const auto& [name, layers] : counts) w.add(name, counts_by_stage ? layers : layers / plan.vpp);
  w.add_if(counts_by_stage, kPerStage);
}

}  // namespace shardlab::frameworks
