#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace shardlab {

struct ExportedModel {
  std::filesystem::path checkpoint;
  int step = 0;
  std::string model;       ///< the scenario's name for it
  std::string model_type;  ///< transformers' name for its family
  int64_t parameters = 0;
  bool is_miniature = false;
  bool is_adapter = false;  ///< of peft, and `parameters` are then only its own
  std::vector<std::string> notes;
};

/// Writes into `out` a model for transformers, or a LoRA run's adapter for peft. `source` is a checkpoint, or a
/// directory of them, whose newest sound one is taken. Overwrites nothing.
ExportedModel export_checkpoint(const std::filesystem::path& source, const std::filesystem::path& out);

}  // namespace shardlab
