#pragma once

#include <span>

#include "core/host_bytes.h"
#include "kernels/matrix.h"
#include "program/tensor_table.h"

namespace shardlab {

/// An op's tensors in memory, in the op's order. An absent one is an empty matrix.
struct Operands {
  std::vector<kernels::Matrix> inputs;
  std::vector<kernels::Matrix> outputs;
  std::vector<kernels::Matrix> updates;
  kernels::Matrix counts;
};

/// By tensor, whether no op reads or writes its values, as with a framework's reduce bucket or its spare copies. Such a
/// tensor takes room on the emulated card, and none on the host.
std::vector<bool> valueless_tensors(const Program& program);

/// The real tensors of one card. It throws if an op reads a freed tensor, or touches one that another stream may still
/// be using.
class TensorStore {
 public:
  TensorStore(const Program& program, int card);

  /// Allocates the op's outputs, and finds all its operands.
  void enter(const Op& op, Site site, const Bindings& bindings, Operands& operands);
  /// Frees what the op was the last to use.
  void leave(const Op& op, Site site);

  [[nodiscard]] kernels::Matrix find(TensorId id, Site site);

 private:
  /// The pieces of a tensor that a stream other than the compute stream may still be working on.
  struct Claim {
    unsigned reading = 0;
    unsigned writing = 0;
  };

  struct Slot {
    HostBytes memory;
    int64_t rows = 0;
    int64_t cols = 0;
    Claim claim;
  };

  Slot& slot_of(TensorId id, Site site) { return slots_.at(program_.root_of(id), site); }
  void check_claims(const Op& op, Site site);

  const Program& program_;
  int card_;
  std::vector<bool> is_valueless_;
  TensorTable<Slot> slots_;
  std::map<int, int> live_by_micro_batch_;
};

inline std::span<float> values_of(kernels::Matrix matrix) {
  return {reinterpret_cast<float*>(matrix.data), static_cast<std::size_t>(matrix.elements())};
}

/// A copy in fp32, of any floating dtype.
std::vector<float> widened_copy(kernels::ConstMatrix matrix);

inline std::span<std::int32_t> ids_of(kernels::Matrix matrix) {
  return {reinterpret_cast<std::int32_t*>(matrix.data), static_cast<std::size_t>(matrix.elements())};
}

inline std::size_t bytes_of(kernels::ConstMatrix matrix) { return matrix.elements() * element_bytes(matrix.dtype); }

}  // namespace shardlab
