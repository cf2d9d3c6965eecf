#pragma once

#include <nlohmann/json.hpp>

#include "scenario/scenario.h"
#include "training/execute/state/training_state.h"

namespace shardlab::checkpoint {

/// The config.json under which transformers computes what we do. Throws InputError for a mix of features that none of
/// the families that we read has.
nlohmann::json hugging_face_config(const ModelShape& model, int64_t seq);

/// Why peft has no plain adapter that computes what `trained` does; empty if it has.
std::string obstacle_to_peft(const ModelShape& model, const Lora& lora, const WholeState& trained);

/// The adapter_config.json of `trained`, for the model in the folder `base`.
nlohmann::json peft_config(const ModelShape& model, const Lora& lora, const WholeState& trained,
                           const std::string& base);

}  // namespace shardlab::checkpoint
