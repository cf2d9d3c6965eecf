#include "training/compile/miniature.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/units.h"

namespace shardlab {
namespace {

constexpr int64_t kLargestParameters = 20'000'000;
constexpr double kLargestFlopsPerStep = 200e9;

constexpr int64_t kLayers = 4;
constexpr int64_t kHeads = 8;
constexpr int64_t kHeadDim = 16;
constexpr int64_t kVocab = 256;
constexpr int64_t kSeq = 64;
constexpr int64_t kGlobalBatch = 32;
constexpr int kReplicas = 8;

ModelShape shrink(ModelShape model, int64_t seq, int64_t small_seq) {
  const int64_t hidden = kHeads * kHeadDim;
  model.ffn = std::clamp(round_up(model.ffn * hidden / model.hidden, 32), int64_t{32}, 8 * hidden);
  // Grouped-query attention stays grouped, in a ratio that divides the heads.
  const int64_t sharing = model.heads / model.kv_heads;
  model.kv_heads = kHeads / std::min(kHeads, static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(sharing))));
  model.layers = std::min(model.layers, kLayers);
  model.hidden = hidden;
  model.heads = kHeads;
  model.head_dim = kHeadDim;
  model.vocab = std::min(model.vocab, kVocab);
  if (model.arch == Arch::gpt) model.positions = small_seq;
  model.window = model.window < seq ? ceil_div(model.window * small_seq, seq) : 0;
  model.weights_folder.clear();
  return model;
}

}  // namespace

bool needs_miniature(const Scenario& scenario, const Program& program) {
  return scenario.train.allow_miniature &&
         (program.model_parameters > kLargestParameters || program.model_flops_per_step > kLargestFlopsPerStep);
}

Scenario miniature_of(const Scenario& scenario) {
  Scenario small = scenario;
  small.train.seq = std::min(scenario.train.seq, kSeq);
  small.model = shrink(scenario.model, scenario.train.seq, small.train.seq);

  const int replicas = std::min(scenario.replicas(), kReplicas);
  small.cluster.cards = replicas;
  small.train.global_batch = round_up(kGlobalBatch, replicas);
  small.plan.micro_batch = static_cast<int>(std::gcd(scenario.plan.micro_batch, small.train.global_batch / replicas));
  if (const std::optional<int>& layers = scenario.plan.recompute_layers) {
    small.plan.recompute_layers = static_cast<int>(ceil_div(*layers * small.model.layers, scenario.model.layers));
  }
  return small;
}

}  // namespace shardlab
