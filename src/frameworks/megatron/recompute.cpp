// Reads and writes the options of recompute. MindSpeed's own are in mindspeed/core/memory/.
#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "core/errors.h"
#include "frameworks/megatron/table.h"
#include "scenario/plan_layers.h"

namespace shardlab::frameworks {
namespace {

constexpr const char* kPerStage = "enable-recompute-layers-per-pp-rank";

/// Megatron counts the layers of each chunk, and takes a count past the last as all, for which this gives nothing.
std::optional<int64_t> layers_of_stage(const Value& count, bool per_stage, const Scenario& s) {
  const int64_t layers = count.integer(0, kMaxLayers) * (per_stage && s.plan.vpp > 1 ? 1 : chunks_per_stage(s.plan));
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

/// Reads the modules of selective recompute, and gives whether attention's core is one. MindSpeed-LLM's own layers
/// follow the list only for that and for the experts.
bool read_modules(MegatronJob& job) {
  constexpr std::string_view kModules = "recompute-modules";
  const bool is_megatrons = job.dialect != Dialect::mindspeed;
  const bool has_experts = job.is_above_one("num-experts");
  const Names modules = listed_words(job.text_of(kModules, "core_attn"));
  Names others;
  for (const std::string& module : modules) {
    if (module == "moe" && has_experts) {
      job.imply("plan.recompute_experts", kModules, "all", true);
    } else if (module == "mla_up_proj" && is_megatrons) {
      job.imply("plan.recompute_latent", kModules, "up", true);
    } else if (module == "moe_act" && is_megatrons && has_experts) {
      job.imply("plan.recompute_activation", kModules, true, true);
    } else if (module == "layernorm" && is_megatrons && has_experts) {
      job.imply("plan.recompute_norm", kModules, true, true);
    } else if (module != "core_attn") {
      others.push_back(printable(module));
    }
  }
  if (!others.empty()) job.leave_out(kModules, Difference::less_memory, "recomputes " + boost::join(others, " and "));
  return std::ranges::count(modules, "core_attn") > 0;
}

void read_block_savers(MegatronJob& job) {
  if (const auto level = job.known({"moe-zero-memory"});
      level && level->choice({"disable", "level0", "level1"}) > 0 && job.is_above_one("num-experts")) {
    job.imply_on_ascend("plan.recompute_experts", "moe-zero-memory", level->scalar);
  }
  if (job.own_spec() != "deepseek") return;
  for (const auto& [name, part] : {std::pair{"recompute-mla-up-proj", "up"}, {"mla-zero-memory", "all"}}) {
    if (job.accept_switch({name})) job.imply_on_ascend("plan.recompute_latent", name, part);
  }
}

void write_modules(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const ModelShape& model = w.scenario.model;
  Names modules;
  for (const auto& [is_on, module] :
       {std::pair{plan.recompute == Recompute::selective, "core_attn"},
        {model.experts > 0 && plan.recompute_experts == ExpertRecompute::all, "moe"},
        {!w.npu && model.latent && plan.recompute_latent == LatentRecompute::up, "mla_up_proj"},
        {!w.npu && plan.recompute_activation > 0, "moe_act"},
        {!w.npu && plan.recompute_norm > 0, "layernorm"}}) {
    if (is_on) modules.emplace_back(module);
  }
  for (const std::string& module :
       w.leaves_out("recompute-modules") ? listed_words(w.value_of("recompute-modules")) : Names()) {
    const bool is_modelled =
        is_one_of(module, {"core_attn", "moe"}) ||
        (!w.npu && model.experts > 0 && is_one_of(module, {"mla_up_proj", "moe_act", "layernorm"}));
    if (!is_modelled && std::ranges::count(modules, module) == 0) modules.push_back(module);
  }
  if (modules.empty()) return;
  w.add("recompute-granularity", "selective");
  if (modules != Names{"core_attn"}) w.add("recompute-modules", boost::join(modules, " "));
}

void write_block_savers(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  if (w.scenario.model.experts > 0 && frees_dispatched_tokens(plan)) {
    w.add("moe-zero-memory", plan.recompute_experts == ExpertRecompute::level0 ? "level0" : "level1");
    w.keep("moe-zero-memory-num-layers");
  }
  if (!w.scenario.model.latent) return;
  w.add_if(plan.recompute_latent == LatentRecompute::all, "mla-zero-memory");
  if (plan.recompute_latent != LatentRecompute::up) return;
  w.add_if(true, "recompute-mla-up-proj");
  for (const char* needed : {"mla-mm-split", "mla-up-proj-tp-overlap"}) w.add_if(plan.tp > 1, needed);
}

/// The count that --recompute-num-layers must give under the block method or a swap; 0 if it gives none.
int write_method(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  if (plan.swap_attention > 0) {
    w.add_if(true, "swap-attention");
    if (plan.swap_attention < kEveryLayer) {
      w.add("recompute-granularity", "full");
      w.add("recompute-method", "block");
    }
    return std::min(plan.recompute_mlp, slots_in_a_stage(w.scenario));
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
  return plan.recompute_layers.value_or(slots_in_a_stage(w.scenario));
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
  read_block_savers(job);
  const bool repeats_experts = job.has({"moe-layer-recompute"}) && job.is_above_one("num-experts");
  if (repeats_experts) job.imply("plan.recompute_experts", "moe-layer-recompute", "all", true);
  if (job.has({"recompute-activations"}) || (repeats_experts && !granularity)) {
    return job.imply("plan.recompute", repeats_experts ? "moe-layer-recompute" : "recompute-activations",
                     read_modules(job) ? "selective" : "none", true);
  }

  const bool is_old_full = job.has({"checkpoint-activations"}) || job.find({"activations-checkpoint-method"});
  const bool is_full = is_old_full || advances || (granularity && granularity->choice({"selective", "full"}) == 1);
  if (!is_full)
    return job.imply("plan.recompute", "recompute-granularity", granularity && read_modules(job) ? "selective" : "none",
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
  write_modules(w);
  if (w.npu) write_block_savers(w);
  if (const int layers = write_method(w); layers > 0) counts.emplace_back("recompute-num-layers", layers);
  for (const auto& [layers, name] : {std::pair{plan.recompute_activation, "recompute-activation-function"},
                                     {plan.recompute_norm, "recompute-norm"}}) {
    w.add_if(w.npu && layers > 0, name);
    if (w.npu && layers % kEveryLayer != 0) counts.emplace_back(fmt::format("{}-num-layers", name), layers);
  }
  const int chunks = chunks_per_stage(plan);
  const bool counts_by_stage =
      std::ranges::any_of(counts, [&](const auto& count) { return count.second % chunks != 0; });
  for (const auto& [name, layers] : counts) w.add(name, counts_by_stage ? layers : layers / chunks);
  w.add_if(counts_by_stage, kPerStage);
}

}  // namespace shardlab::frameworks
