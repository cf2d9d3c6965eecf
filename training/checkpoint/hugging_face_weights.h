#pragma once

#include "scenario/fine_tuning.h"
#include "training/execute/state/training_state.h"

namespace shardlab::checkpoint {

/// Writes a new safetensors file with the names and layouts that transformers saves: PretrainedWeights in reverse.
/// Throws InputError unless the state has exactly the model's parameters.
void write_hugging_face_weights(const std::filesystem::path& path, const ModelShape& model, const TensorNames& names,
                                WholeState state);

/// Likewise as peft saves an adapter and its modules_to_save: AdapterWeights in reverse.
void write_peft_weights(const std::filesystem::path& path, const ModelShape& model, const TensorNames& names,
                        const Lora& lora, WholeState state);

}  // namespace shardlab::checkpoint
