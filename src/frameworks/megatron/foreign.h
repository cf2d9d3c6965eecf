// Megatron's options as other tools pass them on: Megatron-SWIFT, LLaMA-Factory and MindSpeed-MM spell them as the
// fields of its config classes, and may take the model from a Hugging Face config.
#pragma once

#include "frameworks/megatron/import.h"
#include "frameworks/shell/editor.h"

namespace shardlab::frameworks {

/// Megatron's option for the field, if it has one.
std::optional<std::string> option_for_field(const std::string& field);
/// Whether the field describes the model, which a Hugging Face config may do in its place.
bool is_shape_field(const std::string& field);
/// Gives the job the option for the field, as a switch if the value is true or false.
void pass_field(MegatronJob& job, const std::string& field, const Value& value);

/// Our names for a list of Megatron's modules, or of Hugging Face's.
std::string adapter_targets(const Value& modules);

/// As read_megatron, for options that describe no model. What depends on the model is read once that is known.
Claims read_megatron_beside_model(const MegatronJob& job);

/// The options to set, by field, so that a job with the `present` ones has the scenario's values of `keys`. An empty
/// value is a switch, and no value removes the option.
using FieldChanges = std::map<std::string, std::optional<std::string>>;
FieldChanges megatron_changes(const Scenario& scenario, const KeySet& keys, bool npu,
                              const std::function<std::optional<std::string>(const std::string& field)>& present);

}  // namespace shardlab::frameworks
