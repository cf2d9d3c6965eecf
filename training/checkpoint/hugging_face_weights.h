#pragma once

#include "training/execute/state/training_state.h"

namespace shardlab::checkpoint {

/// Writes a new safetensors file with the names and layouts that transformers saves: PretrainedWeights in reverse.
void write_hugging_face_weights(const std::filesystem::path& path, const ModelShape& model, WholeState state);

/// Likewise as peft saves an adapter and its modules_to_save: AdapterWeights in reverse.
void write_peft_weights(const std::filesystem::path& path, const ModelShape& model, const WholeState& state);

/// Such as "self_attn.q_proj" for "q".
std::string hugging_face_name(const ModelShape& model, const std::string& name);

}  // namespace shardlab::checkpoint
