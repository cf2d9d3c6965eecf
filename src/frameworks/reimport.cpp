#include "frameworks/reimport.h"

#include <algorithm>

#include "core/errors.h"
#include "frameworks/load.h"
#include "io/file_overlay.h"
#include "scenario/keys/written.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

/// The key's value, spelled so that two scenarios compare equal if only their precision.dtype differs.
std::string canonical_value(const Key& key, const Scenario& scenario) {
  const Precision& precision = scenario.precision;
  if (key.path == "precision.grad_dtype") return precision.grad_dtype == precision.dtype ? "same" : "fp32";
  if (key.path == "load.dtype") return std::string(name_of(scenario.load.dtype.value_or(precision.dtype)));
  if (key.path == "plan.etp") return std::to_string(scenario.plan.expert_tp());
  if (key.path == "plan.stage_layers")
    return fmt::format("{}", fmt::join(layers_by_chunk(scenario.plan, scenario.model.layers), ","));
  return key.field.show(scenario);
}

bool is_idle(KeyName key, const Scenario& scenario) {
  if (KeyPatterns("plan.prefetch profile.memory.update_elements profile.memory.reuse_elements").contains(key))
    return scenario.plan.zero != 3;
  if (key == "train.lora.double_quantize") return !has_nested_scales(scenario);
  if (key == "plan.recompute_activation")
    return scenario.plan.recompute == Recompute::full && !scenario.plan.recompute_layers;
  if (key == "plan.cp_style") return scenario.plan.cp == 1;
  if (key == "load.dtype") return scenario.load.weights == LoadMode::sharded;
  if (key == "train.overlong") return !scenario.train.is_ragged();
  if (key == "plan.dispatcher" || kExpertPlanKeys.contains(key)) return scenario.model.experts == 0;
  if (key == "plan.recompute_latent" || key == "plan.latent_padding") return !scenario.model.latent;
  if (key == "train.pad_multiple") return !scenario.train.is_ragged();
  return false;
}

}  // namespace

bool defines_job(KeyName key) {
  return KeyPatterns(
             "plan.* load.* profile.* precision.*dtype precision.master train.seq train.global_batch train.lora* "
             "train.freeze train.objective train.optimizer train.*_dropout train.dpo_* train.simpo_gamma "
             "train.muon_* precision.gemm precision.fp8_* "
             "train.lengths* train.batching train.overlong train.pad_multiple train.prompt_share train.tiles")
      .contains(key);
}

Reimport::Reimport(const Scenario& wanted, const Inputs& inputs, std::string file, KeyPatterns given)
    : wanted_(wanted), sources_(inputs.sources), file_(std::move(file)) {
  std::ranges::copy_if(inputs.overrides, std::back_inserter(overrides_), is_script_variable);
  for (const Unmodelled& each : wanted.unmodelled) overrides_.push_back("ignore=" + each.setting);
  if (find_written(wanted, "model.from") == nullptr) overrides_.emplace_back("model.from=null");
  for (const WrittenKey& key : wanted.written) {
    if (KeyPatterns("model.* cluster.*").contains(key.key) ||
        (wanted.stated.contains(key.key) && given.contains(key.key))) {
      overrides_.push_back(key.key + "=" + key.json);
    }
  }
  overrides_.push_back(fmt::format("cluster.cards={}", wanted.cluster.cards));
  if (given.contains("plan.framework")) overrides_.push_back("plan.framework=" + remark_of(wanted, "plan.framework"));
}

bool Reimport::resizes() const {
  Names own = overrides_;
  std::erase_if(own, [](const std::string& setting) { return setting.starts_with("cluster.cards"); });
  try {
    const Cluster cluster = load_for_search(sources_, own).cluster;
    return cluster.cards != wanted_.cluster.cards ||
           std::min(cluster.cards, cluster.cards_per_node) != std::min(cluster.cards, wanted_.cluster.cards_per_node);
  } catch (const InputError&) {
    return true;  // they leave the count to a scheduler, or their nodes are too large for this card
  }
}

KeySet Reimport::differing(const Texts& texts) const {
  const import::FileOverlay overlay(texts);
  // A text that is half edited need not suit the cards yet.
  const Scenario again = load_for_search(sources_, overrides_);

  KeySet keys;
  for (const Key& key : scenario_keys()) {
    if (!kJobKeys.contains(key.path) || is_idle(key.path, wanted_) || !key.applies_to(wanted_)) continue;
    if (key.applies_to(again) && canonical_value(key, wanted_) != canonical_value(key, again)) keys.insert(key.path);
  }
  return keys;
}

KeySet Reimport::settle(const DocumentEdit& file, const std::function<void(const KeySet&)>& write) const {
  constexpr int kMostPasses = 8;  // longer than any chain of defaults
  std::string before;
  for (int pass = 0;; ++pass) {
    before = file.text();
    KeySet keys = differing(before);
    write(keys);
    if (file.text() == before || pass == kMostPasses) return keys;
  }
}

}  // namespace shardlab::frameworks
