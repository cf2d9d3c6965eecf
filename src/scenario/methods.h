// The objectives, optimizers and number formats beyond next-token AdamW in 16 bits. docs/reference/methods.md describes
// them.
#pragma once

#include <array>
#include <string_view>

#include "core/dtype.h"
#include "core/narrow_formats.h"

namespace shardlab {

/// All but the first train on pairs of a chosen and a rejected sequence.
enum class ObjectiveKind : std::uint8_t { next_token, dpo, orpo, simpo, reward };

inline constexpr std::array<std::string_view, 5> kObjectiveNames = {"next_token", "dpo", "orpo", "simpo", "reward"};

constexpr std::string_view name_of(ObjectiveKind kind) { return kObjectiveNames.at(static_cast<std::size_t>(kind)); }

struct Preference {
  double beta = 0.1;
  int64_t prompt = 0;    ///< the leading targets of each sequence that are not scored
  double smoothing = 0;  ///< the share of pairs that DPO takes to be labelled the wrong way round
  double sft_loss = 0;   ///< the weight of the chosen sequence's mean next-token loss
  double margin = 0.5;   ///< SimPO's gamma
};

enum class OptimizerKind : std::uint8_t { adamw, adamw_8bit, muon };

inline constexpr std::array<std::string_view, 3> kOptimizerNames = {"adamw", "adamw_8bit", "muon"};

constexpr std::string_view name_of(OptimizerKind kind) { return kOptimizerNames.at(static_cast<std::size_t>(kind)); }

/// What multiplies the rate for a matrix of r rows and c columns.
enum class MuonScale : std::uint8_t {
  match_rms_adamw,  ///< 0.2 sqrt(max(r, c))
  original,         ///< sqrt(max(1, r / c))
  spectral,         ///< sqrt(max(r, c))
};

struct Muon {
  double momentum = 0.95;
  MuonScale scale = MuonScale::match_rms_adamw;
  bool nesterov = true;
  int steps = 5;  ///< of Newton and Schulz's iteration
};

/// The shares of values that are dropped.
struct Dropout {
  double attention = 0;
  double hidden = 0;
  double embedding = 0;
};

enum class Fp8Format : std::uint8_t { hybrid, e4m3 };

struct Fp8 {
  bool is_on = false;
  Fp8Format format = Fp8Format::hybrid;  ///< hybrid has gradients in E5M2
  Fp8Scaling scaling = Fp8Scaling::tensor;
  int history = 16;  ///< the steps that delayed scaling remembers
};

/// What `shardlab decode` asks.
struct Decoding {
  int batch = 1;
  int64_t context = 4096;  ///< tokens in each request, the new one included
  Quantization weights = Quantization::none;
  bool uses_graph = true;  ///< the host launches a step as one captured graph
};

}  // namespace shardlab
