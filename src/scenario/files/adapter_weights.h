#pragma once

#include "model/pretrained.h"
#include "scenario/scenario.h"

namespace shardlab {

/// What peft may save of a model with these targets: each adapter, and each part that can train in full. Their names
/// lack peft's own prefix.
std::vector<CheckpointTensor> adapter_tensors(const ModelShape& model, const TensorNames& names, const Lora& lora);

bool adapts_experts(const ModelShape& model, const Lora& lora);

/// The safetensors of the peft folder that `train.lora.from` names. Beside the adapters, it may hold the parts that are
/// trained in full.
class AdapterWeights : public StoredWeights {
 public:
  /// Throws InputError unless the file holds exactly the adapters that the scenario trains.
  explicit AdapterWeights(const Scenario& scenario);
};

/// Throws InputError if the folder holds the tensors of another model. An estimate needs none of them, so this passes a
/// folder with no safetensors, and the tensors of experts and towers, which are not read.
void check_adapter_fits(const Scenario& scenario);

}  // namespace shardlab
