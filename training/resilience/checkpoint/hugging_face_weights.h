#pragma once

#include "training/execute/training_state.h"

namespace shardlab::checkpoint {

/// Writes a new safetensors file with the names and layouts that transformers saves: PretrainedWeights in reverse.
void write_hugging_face_weights(const std::filesystem::path& path, const ModelShape& model, WholeState state);

}  // namespace shardlab::checkpoint
