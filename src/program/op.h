#pragma once

#include <string>
#include <vector>

#include "program/op_kind.h"
#include "program/tensor.h"

namespace shardlab {

/// Each group has a communication stream of its own.
enum class Stream : std::uint8_t { compute, communication, to_host, to_card, host };

enum class Phase : std::uint8_t { forward, recompute, input_gradient, weight_gradient, update };

/// The columns of the `totals` tensor, which is summed over all cards once a step.
inline constexpr int kLossTotal = 0;
inline constexpr int kSquaredNormTotal = 1;
inline constexpr int kOverflowTotal = 2;
inline constexpr int kTotalsColumns = 3;
/// Two more, where the objective has either.
inline constexpr int kBalanceTotal = 3;
inline constexpr int kMtpTotal = 4;
/// And two more over pairs: those whose chosen sequence is ahead, and the sum of the leads.
inline constexpr int kPairsWonTotal = 5;
inline constexpr int kMarginTotal = 6;

/// The rows that one op covers, where several share one op's work. The rows are `segments` equal runs, and a piece
/// takes the same part of each. The first piece allocates the outputs.
struct Piece {
  int index = 0;
  int count = 1;
  int segments = 1;

  [[nodiscard]] int64_t first_row(int64_t segment_rows) const { return segment_rows * index / count; }
  [[nodiscard]] int64_t rows_of(int64_t segment_rows) const {
    return segment_rows * (index + 1) / count - first_row(segment_rows);
  }
  [[nodiscard]] unsigned mask() const { return count == 1 ? ~0U : 1U << index; }
};

/// How a kernel is run on the card. The default is the best that a library would choose.
struct Tuning {
  bool on_ai_cpu = false;
  bool double_buffer = true;
  std::int32_t tile_bytes = 0;   ///< of a vector op, over all its operands
  bool half_duplex = false;      ///< a shift's send and receive take turns
  std::int32_t merged_rows = 0;  ///< of an all-to-all: so many rows are one token's, which goes once to each place
};

/// What eager code issues for one op. It changes time, and no value.
struct EagerWork {
  float calls = 1;    ///< PyTorch ops, each with its kernel
  float traffic = 1;  ///< the bytes that they move, over what the op needs
  float module_hooks = 0;
  float gradient_hooks = 0;
  float reads = 0;        ///< results that the host must read first, so that it cannot be ahead of the card
  bool scatters = false;  ///< it sorts or scatters rows with general kernels, at the routing speed
  bool loops = false;     ///< a GEMM for each expert, in place of a grouped one
};

struct Op {
  OpKind kind = OpKind::move;
  TensorIds inputs;
  TensorIds outputs;  ///< allocated by this op
  TensorIds updates;  ///< changed in place
  Attributes attributes;
  std::string module;  ///< the path of the module that wrote it, such as "mixer.q"; fused ones read "mixer.q+k+v"

  Group group = Group::self;
  Stream stream = Stream::compute;
  Phase phase = Phase::forward;
  bool inverse = false;         ///< it undoes what its kind does; a message carries a gradient
  bool takes_largest = false;   ///< an all-reduce does so in place of the sum
  TensorId counts = kNoTensor;  ///< [expert-parallel ranks, experts]: the tokens that each rank routes to each expert
  Piece piece;
  Tuning tuning;
  EagerWork eager;

  // Set by the lifetimes pass
  bool reuses_input = false;  ///< the first output takes over the memory of the first input
  TensorIds frees;            ///< after the op

  template <typename Type>
  [[nodiscard]] const Type& get() const {
    return std::get<Type>(attributes);
  }
  /// Whether `name` is one of the words of its module's path.
  [[nodiscard]] bool is_in(std::string_view name) const {
    const auto is_edge = [&](std::size_t at) { return at >= module.size() || module[at] == '.' || module[at] == '+'; };
    for (std::size_t at = module.find(name); at != std::string::npos; at = module.find(name, at + 1)) {
      if ((at == 0 || is_edge(at - 1)) && is_edge(at + name.size())) return true;
    }
    return false;
  }
};

/// Calls visit(id) for each tensor that must exist before the op.
template <typename Visit>
void for_each_use(const Op& op, Visit visit) {
  for (const auto* list : {&op.inputs, &op.updates}) {
    for (const TensorId id : *list) {
      if (id != kNoTensor) visit(id);
    }
  }
  if (op.counts != kNoTensor) visit(op.counts);
  if (op.piece.index == 0) return;
  for (const TensorId id : op.outputs) visit(id);
}

/// Calls visit(id) for each tensor that the op writes.
template <typename Visit>
void for_each_write(const Op& op, Visit visit) {
  for (const auto* list : {&op.outputs, &op.updates}) {
    for (const TensorId id : *list) {
      if (id != kNoTensor) visit(id);
    }
  }
}

}  // namespace shardlab
