#include "tests/campaign/drawn_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "core/errors.h"
#include "tests/support/runs.h"
#include "training/compile/miniature_model.h"

namespace shardlab::campaign {
namespace {

namespace fs = std::filesystem;

constexpr int kSteps = 6;
constexpr int kMostCards = 8;

const Settings kOneCard = {"cluster.cards=1", "plan.framework=generic"};

std::optional<Scenario> if_valid(const Settings& settings) {
  try {
    return scenario_of(settings);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// What `draw` gives at the first try that makes a valid job with `rest`.
template <typename Draw>
Settings first_valid(const Settings& rest, Draw draw) {
  for (int tries = 0; tries < 10'000; ++tries) {
    if (Settings part = draw(); if_valid(rest + part)) return part;
  }
  fail("nothing that was drawn suits{}", testing::describe(rest));
}

/// The models that are held to PyTorch, which between them have every block and tower.
std::vector<std::string> reference_configs() {
  std::vector<std::string> configs;
  for (const auto& entry : fs::recursive_directory_iterator(SHARDLAB_SOURCE_DIR "/tests/reference")) {
    if (entry.path().filename() == "config.json") configs.push_back(entry.path());
  }
  std::ranges::sort(configs);
  return configs;
}

struct Toy {
  Settings settings;
  Scenario job;
  int fewest_layers = 1;  ///< that have each of its kinds of layer
};

int fewest_layers_of(const Settings& model) {
  const int64_t kinds = kinds_of_layer(scenario_of(model + kOneCard).model);
  for (int layers = 1;; ++layers) {
    const std::optional<Scenario> job = if_valid(model + kOneCard + Settings{fmt::format("model.layers={}", layers)});
    if (job && kinds_of_layer(job->model) == kinds) return layers;
  }
}

/// As small as it can be made with the blocks that it has.
Toy shrunk(const std::string& config) {
  Settings model = {"model.from=" + config, "train.seq=8"};
  if (!if_valid(model + kOneCard)) model.emplace_back("model.vision.patches=16");  // a tower's tokens come first
  const Scenario job = scenario_of(model + kOneCard);
  const bool shares_keys = job.model.kv_heads < job.model.heads;
  std::vector<Settings> cuts = {{"model.heads=4", shares_keys ? "model.kv_heads=2" : "model.kv_heads=4"},
                                {"model.hidden=8"},
                                {"model.head_dim=4"},
                                {"model.ffn=8"},
                                {"model.vocab=19"},
                                {"model.init_std=0.1"},
                                {"model.vision.layers=2"},
                                {"model.vision.layers=1"},
                                {"model.vision.hidden=16", "model.vision.heads=2"},
                                {"model.vision.patch_values=6"},
                                {"model.vision.ffn=8"},
                                {"model.delta_net.key_heads=2", "model.delta_net.value_heads=2"},
                                {"model.delta_net.key_dim=4", "model.delta_net.value_dim=4"}};
  if (job.model.window > 0) cuts.push_back({"model.window=5"});
  if (job.model.dense_ffn > 0) cuts.push_back({"model.dense_ffn=8"});
  if (job.model.shared_ffn > 0) cuts.push_back({"model.shared_ffn=8"});
  if (job.model.router.groups > 1)
    cuts.push_back({"model.experts=4", "model.top_k=2", "model.router.groups=2", "model.router.top_groups=1"});
  if (job.model.experts > 0) cuts.push_back({"model.experts=4", "model.top_k=2"});
  for (const Settings& cut : cuts) {
    if (if_valid(model + cut + kOneCard)) model = model + cut;
  }
  return {model, job, fewest_layers_of(model)};
}

const Toy& draw_model(Dice& dice) {
  static const std::vector<std::string> kConfigs = reference_configs();
  static std::map<std::string, Toy> known;
  const std::string& config = kConfigs[dice.below(kConfigs.size())];
  if (!known.contains(config)) known[config] = shrunk(config);
  return known[config];
}

Settings draw_size(Dice& dice, const Toy& model) {
  const int64_t layers = std::max(model.fewest_layers, dice.pick({1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 4}));
  // Two stages of two chunks take four layers and four micro-batches.
  Settings size = {fmt::format("model.layers={}", layers), dice.flag("model.tied"),
                   fmt::format("train.global_batch={}", layers >= 4 || dice.percent(20) ? 4 : 2)};
  if (dice.percent(3)) size.emplace_back("model.mtp_layers=1");
  if (model.job.model.experts > 0) size.push_back(dice.set("train.balance_loss", {0.0, 0.1}));
  if (model.job.model.router.has_selection_bias) size.emplace_back("train.router_bias_rate=0.01");
  return size;
}

Settings draw_method(Dice& dice) {
  Settings method = {dice.set("train.lr", {0.003, 0.01, 0.05}), dice.set("train.warmup_steps", {0, 3}),
                     dice.set("train.lr_schedule", {"constant", "linear", "cosine"}),
                     dice.set("train.clip", {0.0, 0.5, 1.0})};
  if (dice.percent(25)) method.push_back(dice.set("train.objective", {"dpo", "dpo", "orpo", "simpo", "reward"}));
  if (dice.percent(20)) method.emplace_back("train.optimizer=muon");
  // Only a parameter of 4,096 elements has its moments in 8 bits.
  if (dice.percent(10)) method = method + Settings{"train.optimizer=adamw_8bit", "model.vocab=512"};
  if (dice.percent(15))
    method.push_back(fmt::format("train.{}_dropout=0.2", dice.pick({"attention", "hidden", "embedding"})));
  if (dice.percent(15))
    method = method + Settings{"train.lengths=[8, 5, 7, 3, 6]", dice.set("train.batching", {"pad", "pack"})};
  if (dice.percent(10)) method.push_back(dice.set("train.freeze", {"layers 0-0", "embedding", "vision"}));
  if (!dice.percent(25)) return method;
  return method + Settings{dice.set("train.lora.rank", {1, 3}), dice.set("train.lora.targets", {"all", "[q, down]"}),
                           dice.set("train.lora.also_train", {"[]", "[head]"}),
                           dice.set("train.lora.dropout", {0.0, 0.3}),
                           dice.set("train.lora.quantize", {"none", "none", "nf4", "fp4", "int8", "int4"})};
}

Settings draw_precision(Dice& dice) {
  const std::string card = dice.set("cluster.card", {"ascend-910b3", "a100-80g"});
  switch (dice.below(10)) {
    case 0:
    case 1: return {card, "precision.dtype=fp32"};
    case 2:
      return {"cluster.card=b200", "precision.dtype=bf16", "precision.gemm=fp8",
              dice.set("precision.fp8_scaling", {"tensor", "delayed", "block", "mx"})};
    case 3: return {card, "precision.dtype=bf16", dice.pick({"precision.master=false", "precision.moment_dtype=bf16"})};
    case 4:
    case 5: return {card, "precision.dtype=bf16", dice.set("precision.grad_dtype", {"fp32", "same"})};
    default:
      return {dice.percent(20) ? "cluster.card=ascend-910a" : card, "precision.dtype=fp16",
              dice.set("precision.loss_scale", {"64", "1e9", "{rule: standard, initial: 4, window: 2}",
                                                "{rule: pytorch, initial: 1e5, window: 2}",
                                                "{rule: deepspeed, initial: 1024, window: 2, hysteresis: 2}",
                                                "{rule: megatron, initial: 65536, window: 1, hysteresis: 2}"})};
  }
}

Settings draw_axes(Dice& dice, const Scenario& shape) {
  if (shape.model.layers >= 4 && dice.percent(50)) {
    const int tp = dice.pick({1, 1, 2});
    return {fmt::format("cluster.cards={}", 2 * tp), fmt::format("plan.tp={}", tp), "plan.pp=2",
            dice.pick({"plan.schedule=dualpipev", "plan.schedule=dualpipev", "plan.vpp=2"})};
  }
  int tp = 0;
  int cp = 0;
  int pp = 0;
  int cards = 0;
  while (cards < 2 || cards > (dice.percent(15) ? kMostCards : kMostCards / 2)) {
    tp = dice.pick({1, 1, 2});
    cp = dice.pick({1, 1, 1, 2});
    pp = shape.model.layers > 1 ? dice.pick({1, 2}) : 1;
    cards = tp * cp * pp * dice.pick({1, 2, 2, static_cast<int>(shape.train.global_batch)});
  }
  Settings axes = {fmt::format("cluster.cards={}", cards), fmt::format("plan.tp={}", tp), fmt::format("plan.cp={}", cp),
                   fmt::format("plan.pp={}", pp)};
  if (tp > 1) axes = axes + Settings{dice.flag("plan.sp"), dice.flag("plan.overlap_tp")};
  if (cp > 1) axes.push_back(dice.set("plan.cp_style", {"ring", "ulysses", "allgather"}));
  if (pp > 1) axes.push_back(dice.set("plan.schedule", {"1f1b", "gpipe", "zero-bubble"}));
  if (shape.model.experts == 0) return axes;
  if (tp > 1 && dice.percent(30)) axes.emplace_back("plan.etp=1");
  if (dice.percent(10)) axes.emplace_back("plan.expert_capacity=1");
  return axes +
         Settings{dice.set("plan.ep", {1, 2, 2, 4}), dice.set("plan.dispatcher", {"direct", "alltoall", "allgather"})};
}

Settings draw_options(Dice& dice) {
  const int zero = dice.below(4);
  Settings options = {fmt::format("plan.zero={}", zero), dice.set("plan.micro_batch", {1, 1, 2}),
                      dice.flag("plan.flash"), dice.set("plan.bucket_elements", {300, 1000000}),
                      dice.set("plan.framework", {"generic", "generic", "generic", "generic", "deepspeed", "megatron",
                                                  "mindspeed", "mindformers", "fsdp", "fsdp2", "transformers"})};
  if (zero > 0 && dice.percent(15)) options.emplace_back("plan.shard_group=2");
  if (zero == 3 && dice.percent(15)) options.emplace_back("plan.regather_group=2");
  if (dice.percent(25)) options.push_back(dice.set("plan.recompute", {"selective", "full"}));
  if (dice.percent(15)) options.push_back(dice.set("plan.offload", {"[optimizer]", "[activations]", "[weights]"}));
  if (dice.percent(5)) options.emplace_back("plan.order=[dp, cp, pp, tp]");
  if (dice.percent(5)) options.emplace_back("plan.update_in_backward=true");
  return options;
}

std::string draw_fault(Dice& dice, const Scenario& job) {
  const auto kind = static_cast<FaultKind>(dice.below(kFaultNames.size()));
  std::string text = fmt::format("{{kind: {}, ", name_of(kind));
  if (dice.percent(20)) {
    text += fmt::format("rate: {}", dice.pick({0.1, 0.3}));
  } else {
    text += fmt::format("step: {}{}", 1 + dice.below(kSteps), dice.percent(15) ? ", repeat: true" : "");
  }
  const int64_t hbm_bytes = job.cluster.card.usable_hbm_bytes;
  switch (kind) {
    case FaultKind::bit_flip: return text + fmt::format(", bit: {}}}", dice.pick({5, 20, 24, 30, 31}));
    case FaultKind::lr_spike: return text + fmt::format(", factor: {}}}", dice.pick({10, 100, 1000000}));
    case FaultKind::outlier: return text + fmt::format(", factor: {}}}", dice.pick({100, 1000000}));
    case FaultKind::memory_leak: return text + fmt::format(", bytes: {} B}}", hbm_bytes / dice.pick({2, 3, 5}));
    // Most of a toy's memory is the same under any plan, so it is a pressure that passes which a new plan survives.
    case FaultKind::hbm_pressure:
      return text + fmt::format(", bytes: {} B, steps: {}}}", hbm_bytes / dice.pick({1, 1, 1, 5}), 1 + dice.below(3));
    case FaultKind::straggler: return text + ", steps: 3}";
    default: return text + "}";
  }
}

std::string draw_policies(Dice& dice, std::string_view incident, std::vector<std::string> offered) {
  std::vector<std::string> chosen;
  for (int count = dice.pick({0, 1, 1, 1, 2, 2, 3, 3}); count > 0 && !offered.empty(); --count) {
    std::erase(offered, chosen.emplace_back(offered[dice.below(offered.size())]));
  }
  return fmt::format("recovery.{}=[{}]", incident, fmt::join(chosen, ", "));
}

Settings draw_drill(Dice& dice, const Scenario& job) {
  std::vector<std::string> faults(dice.pick({0, 1, 2, 2, 3, 3, 4}));
  for (std::string& fault : faults) fault = draw_fault(dice, job);
  if (dice.percent(20)) {
    // Just too much for this plan, so that a search may find another that has room.
    const MemoryBytes memory = testing::estimate(job).memory;
    faults.push_back(fmt::format("{{kind: hbm_pressure, step: {}, steps: {}, bytes: {} B}}", 1 + dice.below(kSteps),
                                 dice.pick({1, 2, kSteps}),
                                 std::max(kMiB, memory.budget - memory.peak_allocated + kMiB)));
  }
  const Settings drill = {fmt::format("faults=[{}]", fmt::join(faults, ", ")),
                          dice.set("checkpoint.every", {1, 2, 2, 3, 3, 4, 10}),
                          dice.set("recovery.detect", {true, false, false}),
                          dice.set("checkpoint.keep", {1, 2, 3}),
                          dice.set("recovery.spares", {1, 8}),
                          dice.set("recovery.limit", {2, 5}),
                          dice.set("recovery.tries", {1, 2, 3}),
                          dice.set("recovery.spike_ratio", {1.05, 1.15, 2.0}),
                          dice.set("recovery.large_gradient", {0.1, 100.0})};
  // The policies that promise the fault-free weights.
  if (dice.percent(25)) {
    return drill + Settings{"recovery.on_oom=[empty_cache, expandable_segments, restart]", "recovery.on_nan=rollback",
                            "recovery.on_card_loss=restart", "recovery.on_hang=restart"};
  }
  const std::vector<std::string> on_numbers = {"ignore", "skip",     "tighten_clip",       "lower_lr",
                                               "rewarm", "rollback", "rollback_skip_data", "switch_to_bf16"};
  return drill + Settings{draw_policies(dice, "on_oom",
                                        {"empty_cache", "expandable_segments", "shrink_micro_batch", "recompute",
                                         "shard_more", "offload", "replan", "skip_batch", "restart"}),
                          draw_policies(dice, "on_nan", on_numbers), draw_policies(dice, "on_spike", on_numbers),
                          draw_policies(dice, "on_card_loss", {"restart", "shrink"}),
                          draw_policies(dice, "on_hang", {"restart", "shrink"})};
}

/// Its memory is replayed at full size, beside a miniature.
Settings draw_large_model(Dice& dice) {
  return {dice.set("model.from", {"llama-3.2-1b", "gpt2-xl", "qwen2.5-1.5b"}),
          "model.layers=2",
          "train.seq=8",
          "train.global_batch=8",
          "cluster.card=ascend-910b3",
          dice.set("train.lengths", {"null", "[8, 5, 7, 3, 6]"})};
}

}  // namespace

Scenario scenario_of(const Settings& settings) {
  // A toy takes about as long to read as to train, and the same one is often asked for twice in a row.
  static std::optional<std::pair<Settings, Scenario>> last;
  if (!last || last->first != settings) last = {settings, parse_scenario("{}", settings)};
  return last->second;
}

Settings draw_plan(Dice& dice, const Settings& training) {
  const Scenario shape = scenario_of(kOneCard + training);
  return first_valid(training, [&] {
    const Settings axes = draw_axes(dice, shape);
    return axes + draw_options(dice);
  });
}

DrawnJob draw_job(std::uint64_t seed) {
  Dice dice(seed, "job");
  DrawnJob job{.training = {fmt::format("train.seed={}", seed), fmt::format("train.steps={}", kSteps)}};
  if (dice.below(500) == 0) {
    job.training = job.training + draw_large_model(dice);
  } else {
    const Toy& model = draw_model(dice);
    job.training = job.training + first_valid(kOneCard + job.training, [&] {
                     Settings all = model.settings + draw_size(dice, model);
                     all = all + draw_method(dice);
                     return all + draw_precision(dice);
                   });
  }
  job.plan = draw_plan(dice, job.training);
  const Scenario planned = scenario_of(job.all());
  job.drill = first_valid(job.all(), [&] { return draw_drill(dice, planned); });
  return job;
}

}  // namespace shardlab::campaign
