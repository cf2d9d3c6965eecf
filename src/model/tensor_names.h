// Where a family's checkpoints keep each of our parameters. Loading, export, LoRA and emit all read this one map.
#pragma once

#include <map>

#include "model/family.h"
#include "model/model.h"

namespace shardlab {

/// One tensor of a checkpoint. The modules that a family gives one name are stacked in it, along the outputs.
struct CheckpointTensor {
  struct Part {
    std::string name;    ///< ours, such as "layers.3.q.weight"
    std::string module;  ///< such as "q"
    int64_t rows = 0;
  };

  std::string name;  ///< such as "model.layers.3.self_attn.q_proj.weight"
  std::vector<Part> parts;
  int64_t cols = 0;  ///< 0 for a vector
  int layer = -1;    ///< -1 outside the layers
  bool is_of_experts = false;
  bool is_transposed = false;
  int64_t stacked_experts = 0;  ///< the size of a leading dimension over which the parts are spread, if there is one

  [[nodiscard]] int64_t rows() const;
  [[nodiscard]] std::vector<int64_t> shape() const;
};

class TensorNames {
 public:
  /// As the family saves them.
  explicit TensorNames(const Family& family);
  /// That, and then each other way in which its checkpoints are found.
  static std::vector<TensorNames> all_of(const Family& family);

  /// "self_attn.q_proj" for "q". Empty if the family has no such module.
  [[nodiscard]] std::string path_of(const std::string& module) const;
  /// "q_proj" for "q".
  [[nodiscard]] std::string last_word_of(const std::string& module) const;
  /// Whether its tensor holds another module's too.
  [[nodiscard]] bool is_stacked(const std::string& module) const;
  /// Whether the matrices of layers are [in, out].
  [[nodiscard]] bool transposes() const { return path_of("transposed") == "true"; }
  /// Without the prefix of the class that adds the head, as a bare model names it.
  [[nodiscard]] std::string unwrapped(const std::string& name) const;

  [[nodiscard]] std::vector<CheckpointTensor> tensors_of(const Model& model) const;

 private:
  void add(const WeightShape& weight, int layer, int64_t expert, std::vector<CheckpointTensor>& tensors,
           std::map<std::string, std::size_t>& places) const;

  std::map<std::string, std::string> paths_;
};

}  // namespace shardlab
