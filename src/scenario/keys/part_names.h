// The names of a model's parts and of LoRA's targets, as scenarios and Hugging Face's modules spell them.
#pragma once

#include "io/document.h"
#include "model/model_shape.h"
#include "scenario/fine_tuning.h"

namespace shardlab {

std::set<std::string> all_targets(const ModelShape& model);
/// Adds a note for each module that is named and that the model lacks, or adapts in parts, as it does c_attn.
std::set<std::string> read_targets(const Value& list, const ModelShape& model, Names& notes);
std::string show_targets(const std::set<std::string>& targets, const ModelShape& model);

/// What `train.freeze` takes. `layers` is the model's, or 0 where no model is named yet.
ModelParts read_parts(const Value& list, int64_t layers);
/// What `train.lora.also_train` takes.
ModelParts read_whole_parts(const Value& list);
std::string show_parts(const ModelParts& parts, int64_t layers);

}  // namespace shardlab
