// What a fine-tune adds to a scenario. docs/tasks/fine-tuning.md describes it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/narrow_formats.h"

namespace shardlab {

/// Parts of a model. The head includes the final norm. A tied table trains only if the embedding and the head both do.
struct ModelParts {
  bool embedding = false;
  bool head = false;
  bool vision = false;
  bool projector = false;
  int64_t first_layer = 0;  ///< the language layers from here up to, but not including, end_layer
  int64_t end_layer = 0;

  [[nodiscard]] bool has_layer(int64_t layer) const { return layer >= first_layer && layer < end_layer; }
  /// Whether it names a part that may train in full beside LoRA.
  [[nodiscard]] bool has_whole_part() const { return embedding || head || projector; }
};

/// Every weight of the model is frozen, and each target of a layer that `train.freeze` does not name gains
/// (alpha / rank) B A. The adapters are the parameters `layers.N.q.lora_a.weight` and `layers.N.q.lora_b.weight`.
struct Lora {
  int64_t rank = 8;
  double alpha = 16;
  std::set<std::string> targets;                   ///< such as q, out and down
  ModelParts also_trains;                          ///< in full; only the embedding, the head and the projector
  std::filesystem::path folder;                    ///< a peft adapter to start from; empty for seeded adapters
  double dropout = 0;                              ///< of each adapter's input
  Quantization quantization = Quantization::none;  ///< of the projections of every layer
  bool quantizes_scales = true;
};

enum class Batching {
  pad,         ///< to the longest sample of each micro-batch
  pad_to_seq,  ///< to train.seq
  pack,        ///< several samples in each sequence
};

/// What becomes of a sample that is longer than train.seq.
enum class Overlong { cut, drop };

struct SampleLength {
  std::int32_t tokens = 0;   ///< with its image tokens
  std::int32_t prompt = -1;  ///< the leading tokens that carry no loss; negative to take train.prompt_share of them
};

enum class LengthDistribution { lognormal, uniform };

/// A list, or else a distribution if it has a mean, or else every sample is train.seq long.
struct Lengths {
  std::shared_ptr<const std::vector<SampleLength>> listed;
  LengthDistribution distribution = LengthDistribution::lognormal;
  double mean = 0;
  double deviation = 0;
  int64_t min = 1;
  bool unknown = false;  ///< with no list and no mean, train.seq is only the most that a sample may have
};

enum class LoadMode {
  sharded,  ///< each rank reads only what its card keeps
  host,     ///< each rank holds the whole model in host memory first
  card,     ///< each card holds the whole model first
};

/// How the weights reach the cards before step 1.
struct Loading {
  LoadMode weights = LoadMode::sharded;
  std::optional<DType> dtype;        ///< of the whole copy, where it is not precision.dtype
  double storage_bytes_per_s = 2e9;  ///< that one node can read
};

}  // namespace shardlab
