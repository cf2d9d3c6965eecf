#include "frameworks/megatron/foreign.h"

#include <boost/algorithm/string.hpp>

#include "core/lists.h"
#include "frameworks/megatron/table.h"

namespace shardlab::frameworks {
namespace {

/// Their options mean something only with experts or latents, or count the layers.
constexpr KeyPatterns kKeysOfTheModel =
    "plan.stage_layers plan.etp plan.dispatcher plan.grouped_gemm plan.fuse_permute plan.expert_* plan.drop_policy "
    "plan.pad_to_capacity plan.overlap_ep plan.overlap_micro_batches plan.recompute_experts plan.recompute_activation "
    "plan.recompute_norm plan.recompute_latent";

/// A switch that is given when its field is false starts with !.
std::string spelled_option(const std::string& field) {
  for (const std::string& pair : option_list("megatron", "config_fields").known) {
    if (pair.starts_with(field + "=")) return pair.substr(field.size() + 1);
  }
  return boost::replace_all_copy(field, "_", "-");
}

std::string field_for(const std::string& option) { return boost::replace_all_copy(option, "-", "_"); }

MegatronJob with_blocks(MegatronJob job, int64_t experts, int64_t shared_width) {
  job.add("swiglu", {}, 0);
  job.add("num-experts", {std::to_string(experts)}, 0);
  job.add("moe-shared-expert-intermediate-size", {std::to_string(shared_width)}, 0);
  return job;
}

std::string value_for_model(const MegatronJob& options, KeyName key, const Scenario& scenario) {
  MegatronJob job = with_blocks(options, scenario.model.experts, scenario.model.shared_ffn);
  job.add("num-layers", {std::to_string(scenario.model.layers)}, 0);
  read_megatron_plan(job);
  const Claim* claim = job.claims.find(key);
  if (claim == nullptr) return "";
  return claim->derive ? claim->derive(scenario) : claim->setting.scalar;
}

}  // namespace

std::optional<std::string> option_for_field(const std::string& field) {
  const std::string option = boost::trim_left_copy_if(spelled_option(field), boost::is_any_of("!"));
  return is_familiar(option) ? std::optional(option) : std::nullopt;
}

bool is_shape_field(const std::string& field) { return option_list("megatron", "shape_fields").knows(field); }

void pass_field(MegatronJob& job, const std::string& field, const Value& value) {
  const std::string spelled = spelled_option(field);
  const bool is_negated = spelled.starts_with('!');
  const std::string option = spelled.substr(is_negated ? 1 : 0);
  const std::string text =
      value.kind == Value::Kind::list ? boost::join(mapped(value.children, &Value::shown), ",") : value.scalar;
  const std::string lower = boost::to_lower_copy(text);
  const bool is_switch = is_negated || is_one_of(lower, {"true", "false", "yes", "no", "on", "off"}) ||
                         option_list("megatron", "switches").knows(option);
  if (is_one_of(lower, {"", "null", "none"}) || (is_switch && value.flag() == is_negated)) return job.remove(option);
  job.add_from(option, value, is_switch ? "" : text);
}

std::string adapter_targets(const Value& modules) {
  const std::map<std::string, std::string> joined = {{"linear_qkv", "q,k,v"},          {"linear_proj", "out"},
                                                     {"linear_fc1", "gate,up"},        {"linear_fc2", "down"},
                                                     {"word_embeddings", "embedding"}, {"output_layer", "head"}};
  Names targets;
  for (const Value& module : items_of(modules))
    targets.push_back(joined.contains(module.text()) ? joined.at(module.text()) : module.text());
  return boost::join(targets, ",");
}

Claims read_megatron_beside_model(const MegatronJob& job) {
  Claims claims = read_megatron(with_blocks(job, 2, 1));
  for (Claim& claim : claims.claims) {
    if (claim.setting.path.starts_with("without ")) claim.basis = Basis::by_default;
    if (!kKeysOfTheModel.contains(claim.key)) continue;
    claim.derive = [job, key = claim.key](const Scenario& s) { return value_for_model(job, key, s); };
  }
  std::erase_if(claims.claims, [](const Claim& claim) { return claim.key.starts_with("model."); });
  for (const Unmodelled& each : claims.unmodelled) {
    if (!each.bare_name().starts_with("moe")) continue;
    claims.sizings.emplace(each.setting,
                           [](const Scenario& s, Unmodelled& /*setting*/) { return s.model.experts > 0; });
  }
  return claims;
}

FieldChanges megatron_changes(const Scenario& scenario, const KeySet& keys, bool npu,
                              const std::function<std::optional<std::string>(const std::string&)>& present) {
  FieldChanges changes;
  for (const OptionGroup& group : option_groups()) {
    const auto must_change = [&](KeyName key) {
      return keys.contains(key) && !key.starts_with("model.") && (group.is_plan || scenario.stated.contains(key));
    };
    if (std::ranges::none_of(group.keys, must_change)) continue;
    OptionValues given;
    for (const std::string& option : words_in(group.replaces)) {
      const std::optional<std::string> value = present(field_for(option));
      if (!value || boost::iequals(*value, "false")) continue;
      given[option] = boost::iequals(*value, "true") ? "" : *value;
      changes.emplace(field_for(option), std::nullopt);
    }
    OptionWriter writer{scenario, npu, given};
    write_group(group, writer);
    for (const auto& [option, value] : writer.options) changes[field_for(option)] = value;
  }
  changes.erase("num_layers");
  changes.erase("max_position_embeddings");
  return changes;
}

}  // namespace shardlab::frameworks
