#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/safetensors.h"
#include "scenario/model_shape.h"

namespace shardlab {

/// A rectangle of a parameter. Matrices are [out, in] and vectors [n, 1].
struct Region {
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t first_col = 0;
  int64_t cols = 0;
};

/// The safetensors of a Hugging Face folder, under our parameter names: `embed.weight`, `positions.weight`,
/// `final_norm.{weight,bias}`, `head.weight` (unless tied), and `layers.N.{attn_norm,q,k,v,q_norm,k_norm,out,mlp_norm,
/// gate,up,down}.{weight,bias}`. With experts, the MLP is `layers.N.router.weight` and
/// `layers.N.experts.E.{gate,up,down}.weight`.
class PretrainedWeights {
 public:
  /// Throws InputError unless the files hold exactly the parameters of this shape.
  explicit PretrainedWeights(const ModelShape& model);

  /// Row-major. Safe to call from several threads.
  [[nodiscard]] std::vector<float> read(const std::string& name, const Region& region) const;

 private:
  /// Element (row, col) is element first + row * row_stride + col * col_stride of the stored tensor.
  struct Parameter {
    StoredTensor tensor;
    int64_t rows = 0;
    int64_t cols = 0;
    int64_t first = 0;
    int64_t row_stride = 0;
    int64_t col_stride = 0;
  };

  std::map<std::string, Parameter> parameters_;
};

}  // namespace shardlab
