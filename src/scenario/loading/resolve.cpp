// Makes a scenario of merged settings.
#include <algorithm>
#include <ranges>
#include <utility>

#include <boost/algorithm/string.hpp>
#include "core/errors.h"
#include "model/family.h"
#include "scenario/files/model_source.h"
#include "scenario/files/profile_file.h"
#include "scenario/files/usual_framework.h"
#include "scenario/files/vocabulary.h"
#include "scenario/keys/keys.h"
#include "scenario/keys/resilience_keys.h"
#include "scenario/keys/written.h"
#include "scenario/loading/merge.h"
#include "scenario/loading/unknown.h"
#include "scenario/plan_options.h"
#include "scenario/rules/launches.h"
#include "scenario/rules/plan_rules.h"
#include "scenario/rules/rules.h"
#include "scenario/sequences.h"

namespace shardlab {
namespace {

bool is_model_key(const Key& key) { return key.path.starts_with("model."); }
bool is_profiles(const Setting& setting) { return setting.layer == Layer::profile_file; }

/// An imported setting lapses where it has no meaning, as a loss scale under bf16, or where an option has taken away
/// what it belongs to, as the chunks of a pipeline under --pp 1.
bool has_lapsed(const Key& key, const Scenario& scenario, const Settings& settings) {
  const auto is_option = [&](KeyName path) { return settings.is_from(path, Layer::command_line); };
  if (is_model_key(key)) return false;
  if (key.path == "plan.shard_group") return is_option("plan.zero") && scenario.plan.zero == 0;
  if (key.path == "plan.regather_group") return is_option("plan.zero") && scenario.plan.zero != 3;
  if (key.path == "plan.vpp" || key.path == "plan.stage_layers") return is_option("plan.pp") && scenario.plan.pp == 1;
  if (key.path == "plan.schedule") return is_option("plan.pp") && scenario.plan.pp == 1;
  return !key.applies_to(scenario);
}

/// Applies the rows of the table that `wanted` picks, and takes the imported settings that lapse out of `settings`.
Scenario apply_keys(Settings& settings, const std::string& origin, bool (*wanted)(const Key&)) {
  Scenario scenario;
  // The card's kernels are those of the year.
  if (const Setting* year = settings.find("plan.software_year")) key_at("plan.software_year").set(scenario, *year);
  for (const Key& key : scenario_keys()) {
    if (!wanted(key)) continue;
    if (settings.is_from(key.path, Layer::imported_file) && has_lapsed(key, scenario, settings))
      settings.erase(key.path);
    // So does a model's key when the job takes its block away. The model's file is checked alone too.
    if (settings.is_from(key.path, Layer::model_file) && settings.find("model.from") != nullptr &&
        !key.applies_to(scenario))
      settings.erase(key.path);
    const Setting* setting = settings.find(key.path);
    if (setting != nullptr && (!is_profiles(*setting) || default_applies(key, *setting, scenario, settings))) {
      key.set(scenario, *setting);
    } else if (key.fallback.text == "required") {
      refuse("{}: {} is not set; name a model, as in `model: llama-2-7b`, or give its layers, hidden and heads",
             printable(origin), key.path);
    } else if (key.fallback.fill && key.applies_to(scenario)) {
      key.fallback.fill(scenario);
    }
  }
  if (!scenario.model.arch.has_rope && scenario.model.positions == 0) scenario.model.positions = scenario.train.seq;
  // The first scale depends on the framework, and a job's own limits must hold under any.
  LossScale& scale = scenario.precision.loss_scale;
  if (scale.rule != ScalerRule::fixed && settings.find("precision.loss_scale.initial") == nullptr) {
    scale.initial = std::min(std::max(scale.initial, scale.min), scale.max);
  }
  return scenario;
}

std::vector<AssumedDefault> defaults_relied_on(const Scenario& scenario, const Settings& settings) {
  std::vector<AssumedDefault> defaults;
  for (const Key& key : scenario_keys()) {
    // What a model's file leaves out is part of that model, and no assumption of ours.
    if (is_model_key(key) && settings.find("model.from") != nullptr) continue;
    const Setting* setting = settings.find(key.path);
    if ((setting != nullptr && !is_profiles(*setting)) || !key.applies_to(scenario)) continue;
    if (key.default_matters && !key.default_matters(scenario)) continue;
    if (std::string value = key.field.show(scenario); !value.empty()) defaults.push_back({key.path, std::move(value)});
  }
  return defaults;
}

/// Whether the user's keys change the model that `source` describes. Pretrained weights must keep their shapes.
bool check_model_changes(const Scenario& scenario, const Settings& settings, ModelSource source,
                         const std::string& origin) {
  const Scenario original = apply_keys(source.settings, origin, is_model_key);
  bool changed = false;
  for (const Key& key : scenario_keys()) {
    const Setting* setting = settings.find(key.path);
    if (!is_model_key(key) || key.field.show(scenario) == key.field.show(original)) continue;
    changed = changed || setting != nullptr || source.settings.find(key.path) != nullptr;
    if (setting == nullptr) continue;
    constexpr KeyPatterns kKeepShapes =
        "model.rope_* model.window* model.norm_eps model.*top_k model.mtp_layers model.*_cap model.router.scale "
        "model.vision.patches model.vision.window model.vision.full_every model.vision.rope_sections";
    const bool adds_tower = !original.model.vision && key.path.starts_with("model.vision.");
    if (source.weights_folder.empty() || kKeepShapes.contains(key.path) || adds_tower) continue;
    setting->reject(fmt::format(
        "the pretrained weights were made with {}; remove this key, or set model.from to {} for seeded weights",
        key.field.show(original), printable((source.weights_folder / "config.json").string())));
  }
  return changed;
}

/// The model's own keys, but for the blocks that `--set model.BLOCK=null` takes away.
Settings without_removed_blocks(const ModelSource& source, MergedFiles& merged) {
  Settings kept = source.settings;
  for (const std::string& path : merged.overridden) {
    const auto is_inside = [&](const auto& entry) { return entry.first.starts_with(path + "."); };
    if (!path.starts_with("model.") || merged.settings.find(path) != nullptr) continue;
    if (const Setting* own = source.settings.find(path)) {
      merged.notes.push_back(fmt::format("{}=null leaves the model's own value, {}", path, own->shown()));
    }
    if (std::ranges::any_of(merged.settings.all(), is_inside)) continue;
    for (const auto& entry : source.settings.all() | std::views::filter(is_inside)) {
      if (!source.weights_folder.empty() && path != "model.rope_scaling") {
        refuse("--set {}=null: the pretrained weights have this block; set model.from to {} for seeded weights", path,
               printable((source.weights_folder / "config.json").string()));
      }
      kept.erase(entry.first);
    }
  }
  return kept;
}

/// A quantised model keeps its format, whatever a job's file asks for. That is a key of LoRA, which it must not switch
/// on.
void settle_own_format(ModelSource& source, Settings& settings, Purpose purpose) {
  constexpr KeyName kFormat = "train.lora.quantize";
  const Setting* own = source.settings.find(kFormat);
  if (own == nullptr) return;
  const KeySet format_keys = KeyPatterns("train.lora.*quantize").keys();
  if (purpose == Purpose::decoding) {
    source.settings.put("decode.weights", Setting(*own));
    for (const KeyName key : format_keys) source.settings.erase(key);
    return;
  }
  if (std::ranges::none_of(settings.all(), [](const auto& entry) { return entry.first.starts_with("train.lora"); }))
    settings.find("model.from")->reject("quantised weights cannot train; add train.lora, or name the original model");
  for (const KeyName key : format_keys) {
    if (settings.is_from(key, Layer::imported_file)) settings.erase(key);
  }
  if (const Setting* asked = settings.find(kFormat); asked != nullptr && !boost::iequals(asked->text(), own->text()))
    asked->reject(fmt::format("this model's weights are {} already; name the original model", own->text()));
}

/// Adds the keys of `model.from`, in place of any shape that a launch script gives.
ModelSource add_model(MergedFiles& merged, Purpose purpose) {
  Settings& settings = merged.settings;
  if (settings.find("model.from") == nullptr) {
    return {.name = settings.is_from("model.layers", Layer::imported_file) && !merged.name.empty() ? merged.name
                                                                                                   : "custom"};
  }
  ModelSource source = read_model_source(*settings.find("model.from"));
  settle_own_format(source, settings, purpose);
  Settings shape;
  for (const Key& key : scenario_keys()) {
    // A job chooses whether to predict further tokens, whatever its model was trained with.
    if (!is_model_key(key) || KeyPatterns("model.from model.mtp_layers").contains(key.path)) continue;
    if (!settings.is_from(key.path, Layer::imported_file)) continue;
    shape.put(key.path, *settings.find(key.path));
    settings.erase(key.path);
  }
  settings.fall_back_on(without_removed_blocks(source, merged));
  if (!shape.all().empty()) settle_model(merged, shape, apply_keys(settings, merged.origin, is_model_key));
  return source;
}

/// A script that names no tokenizer at hand still describes a model, which may be a preset's.
void settle_vocabulary(MergedFiles& merged) {
  const Setting* vocab = merged.settings.find("model.vocab");
  const auto is_open = [](const auto& entry) {
    return entry.first.starts_with("model.") && entry.first != "model.vocab" && is_unknown(entry.second.scalar);
  };
  if (vocab == nullptr || !is_unknown(vocab->scalar) || unknown_name(vocab->scalar).starts_with('$') ||
      std::ranges::any_of(merged.settings.all(), is_open))
    return;
  Settings shape = merged.settings;
  shape.erase("model.vocab");
  const auto found = vocabulary_of_shape(apply_keys(shape, merged.origin, is_model_key).model);
  if (!found) {
    refuse(
        "{} leaves the vocabulary to a tokenizer that is not on this machine, and no preset has the script's shape; "
        "pass --set model.vocab=N",
        vocab->place());
  }
  merged.notes.push_back(fmt::format("the vocabulary of {} is taken from {}; --set model.vocab=N gives another",
                                     found->tokens, found->source));
  merged.defaults.insert("model.vocab");
  merged.settings.put("model.vocab", {Claims::with_text(*vocab, found->tokens), Layer::imported_file});
}

/// An imported job takes its framework's counterpart on the other vendor's card, and HCCL's settings only on Ascend.
void follow_card(MergedFiles& merged, bool ascend) {
  Settings& settings = merged.settings;
  const Setting* framework = settings.find("plan.framework");
  const Framework own =
      settings.is_from("plan.framework", Layer::imported_file) ? read_framework(*framework) : Framework();
  if (const std::string profile = framework_for_card(own, ascend); profile != own.name) {
    merged.notes.push_back(fmt::format("on {} card this {} job takes the {} profile; --framework chooses another",
                                       ascend ? "an Ascend" : "this", framework->scalar, profile));
    settings.put("plan.framework", {Claims::with_text(*framework, profile), Layer::imported_file});
  }
  for (const KeyName key : {"cluster.hccl_buffer_mib"_key, "cluster.p2p_hccl_buffer_mib"_key}) {
    if (ascend || !settings.is_from(key, Layer::imported_file)) continue;
    merged.notes.push_back(fmt::format("{} has no effect on this card", settings.find(key)->place()));
    settings.erase(key);
  }
}

/// What the files say of their own framework's code does not hold for an unrelated one that an option names.
void follow_framework(MergedFiles& merged, const Framework& chosen) {
  static constexpr KeyPatterns kOfTheCode = "profile.* load.weights load.dtype";
  KeySet imported = kOfTheCode.keys();
  std::erase_if(imported, [&](KeyName key) { return !merged.settings.is_from(key, Layer::imported_file); });
  const bool says_nothing = !merged.own_framework || (imported.empty() && merged.derived.empty());
  if (says_nothing || !are_unrelated(read_framework(*merged.own_framework), chosen)) return;
  for (const KeyName key : imported) merged.settings.erase(key);
  std::erase_if(merged.derived, [](const Claim& claim) { return kOfTheCode.contains(claim.key); });
}

/// The scenario with a plan that breaks no rule, so that only the other keys are checked.
Scenario with_plain_plan(Scenario scenario) {
  scenario.plan = {.flash = scenario.plan.flash};
  scenario.cluster.cards = 1;
  return scenario;
}

/// Gives plan.framework its default. No profile is read yet, so the choice rests on the user's keys alone.
void choose_framework(MergedFiles& merged, bool ascend, bool (*wanted)(const Key&)) {
  Settings probed = merged.settings;
  Scenario probe = apply_keys(probed, merged.origin, wanted);
  probe.cluster.ascend = ascend;
  merged.settings.put("plan.framework",
                      {{.kind = Value::Kind::scalar, .scalar = usual_framework(probe)}, Layer::profile_file});
}

/// HCCL moves a collective through its buffer piece by piece, at a cost that its guide warns of and does not give.
void list_small_hccl_buffer(Scenario& scenario) {
  constexpr int kDefaultMib = 200;
  static constexpr KeyName kKey = "cluster.hccl_buffer_mib";
  std::erase_if(scenario.unmodelled, [](const Unmodelled& each) { return each.setting == kKey; });
  if (scenario.cluster.hccl_buffer_mib.value_or(kDefaultMib) >= kDefaultMib) return;
  scenario.unmodelled.push_back({kKey, Difference::slower, "cuts large collectives into more pieces than by default"});
}

/// Defaults of the framework that a patch removes, and that can cost most of a step.
Names slow_model_code(const Scenario& scenario) {
  Names notes;
  if (scenario.model.experts > 0 && !scenario.plan.grouped_gemm && loops_over_experts(scenario)) {
    notes.emplace_back(
        "transformers loops over the experts here, which is very slow; "
        "if your code has a grouped GEMM, set plan.grouped_gemm=true");
  }
  if (scenario.model.delta_net && !scenario.framework.memory.fused_delta_rule) {
    notes.emplace_back(
        "DeltaNet runs as plain PyTorch, which is slow and large; "
        "with flash-linear-attention, set profile.memory.fused_delta_rule=true");
  }
  return notes;
}

}  // namespace

Scenario resolve(MergedFiles merged, Purpose purpose) {
  Settings& settings = merged.settings;
  const ModelSource source = add_model(merged, purpose);
  settle_vocabulary(merged);
  settle_cluster(merged);
  settle_unknowns(merged);
  const Setting* named = settings.find("plan.framework");
  const std::optional<Setting> framework = named == nullptr ? std::nullopt : std::optional(*named);
  const bool ascend = is_on_ascend(settings);
  follow_card(merged, ascend);
  const bool has_model = purpose != Purpose::printing || std::ranges::any_of(settings.all(), [](const auto& entry) {
                           return entry.first.starts_with("model.");
                         });
  const auto wanted = has_model ? +[](const Key&) { return true; } : +[](const Key& key) { return !is_model_key(key); };
  if (!framework) choose_framework(merged, ascend, wanted);
  const Profile profile = read_profile(settings);
  follow_framework(merged, profile.framework);
  settings.fall_back_on(profile.settings);

  Scenario scenario = apply_keys(settings, merged.origin, wanted);
  if (!merged.derived.empty()) {
    scenario.cluster.ascend = ascend;
    settle_derived(merged, scenario);
    scenario = apply_keys(settings, merged.origin, wanted);
  }
  scenario.cluster.ascend = ascend;
  for (Unmodelled setting : merged.unmodelled) {
    const auto sizing = merged.sizings.find(setting.setting);
    if (!has_model || sizing == merged.sizings.end() || sizing->second(scenario, setting))
      scenario.unmodelled.push_back(std::move(setting));
  }
  scenario.plan_followers = merged.plan_followers;
  scenario.switches = merged.switches;
  list_small_hccl_buffer(scenario);
  const Framework figures = std::exchange(scenario.framework, profile.framework);
  scenario.framework.memory = figures.memory;
  scenario.framework.time = figures.time;
  scenario.framework.is_named = framework.has_value();
  const bool changed =
      settings.find("model.from") != nullptr && check_model_changes(scenario, settings, source, merged.origin);
  scenario.model.name = source.name + (changed ? " (changed)" : "");
  // A family's names are those of its own blocks.
  if (!source.family.empty() && family_named(source.family).arch == scenario.model.arch)
    scenario.model.family = source.family;
  scenario.model.weights_folder = source.weights_folder;
  scenario.name = merged.name.empty() ? scenario.model.name : merged.name;
  scenario.notes.insert(scenario.notes.begin(), source.notes.begin(), source.notes.end());
  scenario.notes.insert(scenario.notes.end(), merged.notes.begin(), merged.notes.end());
  scenario.notes.insert(scenario.notes.end(), profile.notes.begin(), profile.notes.end());
  if (purpose == Purpose::decoding) {
    record_written(scenario, settings, merged.defaults);
    return scenario;
  }
  if (has_model && purpose == Purpose::search) {
    Scenario plain = with_plain_plan(scenario);
    check_rules(plain, settings);
    plain.cluster.cards = scenario.cluster.cards;
    check_batch_size(plain, settings);
    if (!scenario.pitfalls.empty()) {
      scenario.notes.emplace_back("a search is of correct jobs, so it leaves the pitfalls out");
      scenario.pitfalls.clear();
      settings.erase("pitfalls");
    }
  } else if (has_model) {
    check_rules(scenario, settings);
    check_batch_size(scenario, settings);
    check_faults(scenario, settings);
    check_pitfalls(scenario, settings);
  } else {
    scenario.notes.emplace_back(
        "no file names a model, and an \"auto\" bucket size needs one; add its config.json or --model");
  }
  for (std::string& note : idle_settings(scenario)) scenario.notes.push_back(std::move(note));
  if (purpose != Purpose::search) std::ranges::copy(slow_model_code(scenario), std::back_inserter(scenario.notes));
  settle_fine_tuning(scenario, settings);
  if (has_unknown_lengths(scenario.train)) {
    scenario.notes.emplace_back(
        "the data is not read, so every sample is taken to be train.seq long; train.lengths gives the real lengths");
  }
  scenario.defaults = defaults_relied_on(scenario, settings);
  if (framework) settings.put("plan.framework", *framework);
  record_written(scenario, settings, merged.defaults);
  // Some rules ask which option gave a key.
  if (const auto fault = launch_fault(scenario))
    scenario.notes.push_back(*fault + "; this is what it would do if it could");
  return scenario;
}

Cluster resolve_cluster(MergedFiles merged) {
  const auto is_cluster_key = [](const Key& key) { return key.path.starts_with("cluster."); };
  for (const KeyName key : KeyPatterns("* !cluster.*").keys()) merged.settings.erase(key);
  settle_cluster(merged);
  settle_unknowns(merged);
  Cluster cluster = apply_keys(merged.settings, merged.origin, is_cluster_key).cluster;
  cluster.ascend = is_on_ascend(merged.settings);
  check_cluster(cluster, merged.settings);
  return cluster;
}

}  // namespace shardlab
