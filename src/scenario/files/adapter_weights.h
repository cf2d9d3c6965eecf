#pragma once

#include <map>

#include "scenario/pretrained.h"
#include "scenario/scenario.h"

namespace shardlab {

/// The safetensors of the peft folder that `train.lora.from` names, under our parameter names.
class AdapterWeights {
 public:
  /// Throws InputError unless the file holds exactly the adapters that the scenario trains.
  explicit AdapterWeights(const Scenario& scenario);

  /// Beside the adapters, the folder may hold the parts that are trained in full.
  [[nodiscard]] bool holds(const std::string& name) const;
  /// Row-major. Safe to call from several threads.
  [[nodiscard]] std::vector<float> read(const std::string& name, const Region& region) const;

 private:
  std::map<std::string, StoredTensor> tensors_;
};

/// Throws InputError if the folder holds the tensors of another model. An estimate needs none of them, so this passes a
/// folder with no safetensors, and the tensors of experts and towers, which are not read.
void check_adapter_fits(const Scenario& scenario);

}  // namespace shardlab
