#include "frameworks/megatron/emit_check.h"

#include <algorithm>

#include "core/errors.h"
#include "core/units.h"
#include "frameworks/megatron/emit_options.h"
#include "frameworks/remarks.h"
#include "frameworks/shell/unknown.h"
#include "frameworks/shell/words.h"
#include "scenario/keys/written.h"
#include "scenario/plan_layers.h"

namespace shardlab::emitting {
namespace {

using import::Claim;
using import::Claims;

const Claim* claim_of(const Claims& claims, const std::string& key) {
  const auto claim = std::ranges::find(claims.claims, key, &Claim::key);
  return claim == claims.claims.end() ? nullptr : &*claim;
}

/// Gives the key what a script's silence means. False if that is left to other files or to defaults of ours.
bool clear(const std::string& key, Scenario& s) {
  using Clear = void (*)(Scenario&);
  static const std::map<std::string, Clear> clears = {
      {"plan.overlap_tp", [](Scenario& x) { x.plan.overlap_tp = false; }},
      {"plan.ep", [](Scenario& x) { x.plan.ep = 1; }},
      {"plan.vpp", [](Scenario& x) { x.plan.vpp = 1; }},
      {"plan.stage_layers", [](Scenario& x) { x.plan.stage_layers.clear(); }},
      {"plan.order", [](Scenario& x) { x.plan.order = kTensorFirst; }},
      {"plan.shard_group", [](Scenario& x) { x.plan.shard_group.reset(); }},
      {"plan.offload", [](Scenario& x) { x.plan.offload = {}; }},
      {"plan.recompute_layers", [](Scenario& x) { x.plan.recompute_layers.reset(); }},
      {"plan.recompute_interval", [](Scenario& x) { x.plan.recompute_interval = 1; }},
      {"cluster.allocator", [](Scenario& x) { x.cluster.allocator = AllocatorKind::caching; }},
      {"cluster.max_split_mib", [](Scenario& x) { x.cluster.max_split_mib.reset(); }},
      {"model.window", [](Scenario& x) { x.model.window = 0; }},
      {"model.rope_scaling.factor", [](Scenario& x) { x.model.rope_scaling.reset(); }},
      {"train.batching", [](Scenario& x) { x.train.batching = Batching::pad; }},
  };
  if (clears.contains(key)) clears.at(key)(s);
  return clears.contains(key);
}

/// The key's value, in one spelling for all that give the same job.
std::string meaning(const Key& key, const Scenario& s) {
  const Plan& plan = s.plan;
  const std::string& path = key.path;
  const bool repeats = plan.recompute == Recompute::full && plan.recompute_layers != 0;
  if ((path == "plan.sp" || path == "plan.overlap_tp") && plan.tp == 1) return "";
  if (path == "plan.cp_style" && plan.cp == 1) return "";
  if (path == "plan.shard_group" && plan.shard_group == s.replicas() * plan.cp) return "";
  if (path == "plan.order") return is_ordered_as(s, kTensorFirst) ? "" : "pipeline before data";
  if (path == "plan.recompute" && plan.recompute == Recompute::full && !repeats) return "none";
  if (path == "plan.recompute_layers" &&
      (!repeats || plan.recompute_layers >= std::ranges::max(layers_by_stage(plan, s.model.layers)))) {
    return "";
  }
  if (path == "plan.stage_layers") return fmt::format("{}", fmt::join(layers_by_chunk(plan, s.model.layers), ","));
  if (path == "profile.memory.vocab_multiple") {
    return std::to_string(round_up(s.model.vocab, s.framework.memory.vocab_multiple * plan.tp));
  }
  if (path == "train.pad_multiple") return std::to_string(padding_unit(s));
  // A mask costs memory only in unfused attention, and in a gpt layer.
  if (path == "profile.memory.attention_dropout" && plan.flash) return "";
  if (path == "profile.memory.hidden_dropout" && s.model.arch == Arch::llama) return "";
  return key.field.show(s);
}

Claims read_again(const import::ScriptEditor& script, const import::OptionValues& options, import::Dialect dialect) {
  const import::ShellCommand& command = script.command();
  import::MegatronJob job{import::Flags(command.origin, command.line), dialect};
  for (const auto& [name, value] : options) job.flags.add(name, import::split_at_spaces(value), command.line);
  import::read_megatron_launch(command, script.text(), job.claims);
  Claims claims = import::read_megatron(std::move(job));
  claims.add_remarks(import::remarks_in(script.text(), command.origin));
  return claims;
}

void remark(import::ScriptEditor& script, const std::string& key, const std::string& json) {
  script.put_comment(fmt::format("# shardlab: {}:", key), " " + json);
}

bool is_remark(const Claims& claims, const std::string& key) {
  const Claim* claim = claim_of(claims, key);
  return claim != nullptr && claim->setting.path == key;
}

void remark_profile(import::ScriptEditor& script, const Claims& claims, const Scenario& wanted,
                    const std::vector<WrittenKey>& carried, bool is_users) {
  const std::string key = "plan.framework";
  const auto own = std::ranges::find(carried, key, &WrittenKey::key);
  if (is_remark(claims, key) ? claim_of(claims, key)->setting.scalar == wanted.framework.name
                             : own == carried.end() || (is_users && !wanted.stated.contains(key))) {
    return;
  }
  remark(script, key, own == carried.end() ? fmt::format("\"{}\"", wanted.framework.name) : own->json);
}

}  // namespace

std::optional<Claims> claims_with(const import::ScriptEditor& script, const import::OptionValues& options,
                                  import::Dialect dialect) {
  try {
    return read_again(script, options, dialect);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Agreement agreement(const Claims& claims, const std::string& path, const Scenario& wanted) {
  const Key& key = *std::ranges::find(scenario_keys(), path, &Key::path);
  if (!key.applies_to(wanted)) return Agreement::same;
  Scenario said = wanted;
  const bool is_cleared = clear(path, said);
  const Claim* claim = claim_of(claims, path);
  try {
    Setting setting = claim == nullptr ? Setting() : claim->setting;
    if (claim != nullptr && claim->derive) setting = {Claims::with_text(setting, claim->derive(wanted)), setting.layer};
    if (import::is_unknown(setting.scalar)) return Agreement::differs;
    if (!setting.scalar.empty() || !setting.children.empty()) {
      key.field.set(said, setting);
    } else if (!is_cleared) {
      return Agreement::silent;
    }
  } catch (const InputError&) {
    return Agreement::differs;  // such as chunks that the new stages do not divide into
  }
  const bool is_listed =
      said.plan.stage_layers.empty() || std::ssize(said.plan.stage_layers) == said.plan.pp || lists_chunks(said.plan);
  if (!is_listed) return Agreement::differs;
  return meaning(key, said) == meaning(key, wanted) ? Agreement::same : Agreement::differs;
}

void finish_script(import::ScriptEditor& script, const Scenario& wanted, import::Dialect dialect, bool is_users) {
  const auto read = [&] { return read_again(script, import::options_of(script.command()), dialect); };
  const Claims claims = read();
  const std::vector<WrittenKey> carried = remarks(wanted, wanted.cluster.ascend ? "mindspeed" : "megatron", {}, {});
  remark_profile(script, claims, wanted, carried, is_users);
  Names owed;
  for (const Key& key : scenario_keys()) {
    const std::string& path = key.path;
    const auto own = std::ranges::find(carried, path, &WrittenKey::key);
    const bool is_owed = own != carried.end() || wanted.stated.contains(path) || path.starts_with("plan.") ||
                         path.starts_with("profile.") || path == "train.global_batch" ||
                         (!is_users && path.starts_with("model."));
    // The cards are the launcher's, which may count them only when it runs. Megatron has no seed 0.
    if (!is_owed || path == "plan.framework" || path == "cluster.cards" || path == "cluster.cards_per_node" ||
        (path == "train.seed" && wanted.train.seed == 0)) {
      continue;
    }
    owed.push_back(path);
    const Agreement said = agreement(claims, path, wanted);
    const bool is_said = said == Agreement::same || (said == Agreement::silent && own == carried.end()) ||
                         (path == "train.lora" && claim_of(claims, "train.lora.rank") != nullptr && wanted.train.lora);
    // A padded table is the model's own with rows to spare.
    const bool is_ours = own != carried.end() || is_remark(claims, path) || path.starts_with("profile.") ||
                         path == "train.batching" || path == "model.vocab";
    if (!is_said && is_ours) remark(script, path, own == carried.end() ? json_of(key, wanted) : own->json);
  }
  const Claims finished = read();
  for (const std::string& path : owed) {
    if (agreement(finished, path, wanted) != Agreement::differs) continue;
    refuse("{}: no option that can be written here gives the {} of this scenario", printable(script.command().origin),
           path);
  }
}

Names script_notes(const import::OptionValues& before, const import::OptionValues& after) {
  const auto is_new = [&](const std::string& name) { return after.contains(name) && !before.contains(name); };
  Names notes;
  if (is_new("swap-optimizer")) {
    notes.emplace_back(
        "--swap-optimizer frees the memory that the estimate says, but updates on the card and not on the host, so its "
        "step may be shorter or longer");
  }
  if (is_new("use-ascend-mc2")) {
    notes.emplace_back(
        "MindSpeed's guide offers --use-ascend-mc2 on Atlas A2 alone; plan.overlap_tp=false leaves it out");
  }
  return notes;
}

}  // namespace shardlab::emitting
