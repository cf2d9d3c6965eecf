#pragma once

#include <map>

#include "io/safetensors.h"
#include "model/tensor_names.h"

namespace shardlab {

/// A rectangle of a parameter. Matrices are [out, in] and vectors [n, 1].
struct Region {
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_col = 0;
  int64_t cols = 0;
};

/// Throws InputError unless the tensor has that shape. `source` says what calls for it, with its verb.
void require_shape(const StoredTensor& stored, const CheckpointTensor& expected, std::string_view source);

/// Safetensors under our parameter names, such as "layers.3.q.weight" and "layers.3.experts.0.up.weight".
class StoredWeights {
 public:
  [[nodiscard]] bool holds(const std::string& name) const { return parameters_.contains(name); }
  /// Row-major. Safe to call from several threads.
  [[nodiscard]] std::vector<float> read(const std::string& name, const Region& region) const;

 protected:
  /// False if a part is held already, with other values. Throws InputError for a dtype that is not read.
  bool add(const StoredTensor& stored, const CheckpointTensor& layout);

 private:
  struct Parameter {
    StoredTensor tensor;
    int64_t rows = 0;
    int64_t cols = 0;
    CheckpointTensor::Placement placement;
  };

  std::map<std::string, Parameter> parameters_;
};

/// Those of a Hugging Face folder.
class PretrainedWeights : public StoredWeights {
 public:
  /// Throws InputError unless the files hold exactly the parameters of this shape.
  explicit PretrainedWeights(ModelShape model);
};

}  // namespace shardlab
