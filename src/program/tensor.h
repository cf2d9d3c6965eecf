#pragma once

#include <cmath>
#include <optional>
#include <string>

// GCC 12 takes a copy from the heap for one from the few places inside the object.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overread"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif
#include <boost/container/small_vector.hpp>
#pragma GCC diagnostic pop

#include "core/dtype.h"
#include "core/narrow_formats.h"
#include "program/mesh.h"

namespace shardlab {

using TensorId = std::int32_t;
inline constexpr TensorId kNoTensor = -1;
/// A search makes and copies millions of ops, and few have more operands than this holds without the heap.
using TensorIds = boost::container::small_vector<TensorId, 4>;

inline TensorIds joined(TensorIds first, const TensorIds& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

enum class Owner : std::uint8_t { weights, gradients, optimizer, activations, buffers };
inline constexpr std::size_t kOwners = 5;

constexpr std::string_view name_of(Owner owner) {
  constexpr std::array<std::string_view, kOwners> kNames = {"weights", "gradients", "optimizer", "activations",
                                                            "buffers"};
  return kNames[static_cast<int>(owner)];
}

/// The counts that are known only when a block runs.
struct Bindings {
  int64_t seq = 0;             ///< tokens in a whole sequence, with its padding
  int64_t routed = 0;          ///< rows that reach this card's experts
  int64_t images = 0;          ///< samples in the micro-batch, each with its tiles
  double attention_share = 1;  ///< its work, over that of sequences that are each one sample of `seq` tokens
  int64_t scored = 0;          ///< rows that reach the head, where it skips the prompts

  auto operator<=>(const Bindings&) const = default;

  [[nodiscard]] Bindings lengthened(double factor) const {
    const auto longer = [&](int64_t count) { return std::llround(static_cast<double>(count) * factor); };
    return {longer(seq), longer(routed), images, attention_share, longer(scored)};
  }
};

enum class Symbol : std::uint8_t { one, seq, routed, images, scored };

/// factor * symbol / divisor
struct Extent {
  int64_t factor = 1;
  Symbol symbol = Symbol::one;
  int64_t divisor = 1;

  [[nodiscard]] int64_t value(const Bindings& bindings) const {
    if (symbol == Symbol::one) return factor / divisor;
    if (symbol == Symbol::images) return factor * bindings.images / divisor;
    if (symbol == Symbol::scored) return factor * bindings.scored / divisor;
    return factor * (symbol == Symbol::seq ? bindings.seq : bindings.routed) / divisor;
  }
  [[nodiscard]] Extent times(int64_t multiple) const { return {factor * multiple, symbol, divisor}; }
  [[nodiscard]] Extent over(int64_t parts) const { return {factor, symbol, divisor * parts}; }
};

/// Part of another tensor's memory. It starts at offset + the card's rank in `group` * the view's own size.
struct View {
  TensorId base = kNoTensor;
  int64_t offset = 0;
  Group group = Group::self;
};

/// A matrix on one card. One entry stands for its copies in every layer and micro-batch.
struct Tensor {
  std::string name;
  Extent rows;
  Extent cols;
  DType dtype = DType::fp32;
  Owner owner = Owner::activations;
  bool per_layer = false;
  bool per_micro_batch = false;  ///< and so freed after its last use; any other tensor stays until an op releases it
  bool on_host = false;
  bool is_unchecked = false;  ///< it may hold infinities, or no values at all, when nothing is wrong
  std::optional<View> view;
  bool on_side_stream = false;    ///< it is allocated there, and so from another pool
  bool shares_high_half = false;  ///< the upper 16 bits of each value are a bf16 weight's, and take no room here
  std::optional<Fp8Layout> fp8;   ///< its dtype is then uint8
  /// What it takes on the card, where that is not its dtype's size for each value. The host holds it packed too if its
  /// dtype is uint8, and otherwise holds the values that the packing would leave.
  int64_t packed_bytes = 0;

  [[nodiscard]] int64_t elements(const Bindings& bindings) const { return rows.value(bindings) * cols.value(bindings); }
  /// With any scales that follow a row.
  [[nodiscard]] int64_t stored_cols(const Bindings& bindings) const {
    return fp8 ? fp8->row_bytes(cols.value(bindings)) : cols.value(bindings);
  }
  [[nodiscard]] int64_t bytes(const Bindings& bindings) const {
    return packed_bytes > 0 ? packed_bytes : rows.value(bindings) * stored_cols(bindings) * element_bytes(dtype);
  }
  [[nodiscard]] bool is_packed_weight() const { return packed_bytes > 0 && dtype == DType::uint8; }
  /// The units of its dtype that it takes in a bucket.
  [[nodiscard]] int64_t stored_elements() const { return is_packed_weight() ? packed_bytes : elements({}); }
  [[nodiscard]] int64_t allocated_bytes(const Bindings& bindings) const {
    return bytes(bindings) / (shares_high_half ? 2 : 1);
  }
};

}  // namespace shardlab
