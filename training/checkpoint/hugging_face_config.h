#pragma once

#include <nlohmann/json.hpp>

#include "scenario/scenario.h"
#include "training/execute/state/training_state.h"

namespace shardlab::checkpoint {

struct HuggingFaceConfig {
  const Family* family = nullptr;
  nlohmann::json json;
};

/// The config.json under which transformers computes what we do: that of the first family which reads back as the same
/// model. Throws InputError for a mix of features that none has.
HuggingFaceConfig hugging_face_config(const ModelShape& model, int64_t seq);

/// Why peft has no plain adapter that computes what `trained` does; empty if it has.
std::string obstacle_to_peft(const ModelShape& model, const TensorNames& names, const Lora& lora,
                             const WholeState& trained);

/// The adapter_config.json of `trained`, for the model in the folder `base`.
nlohmann::json peft_config(const ModelShape& model, const TensorNames& names, const Lora& lora,
                           const WholeState& trained, const std::string& base);

}  // namespace shardlab::checkpoint
