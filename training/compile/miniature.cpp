#include "training/compile/miniature.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/units.h"
#include "scenario/plan_options.h"
#include "scenario/sequences.h"
#include "training/compile/batch_bindings.h"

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
constexpr int64_t kExperts = 8;
constexpr int64_t kTopK = 2;
constexpr int64_t kLoraRank = 8;
constexpr int64_t kTiles = 2;
constexpr int kReplicas = 8;
constexpr int kStages = 4;
constexpr int kCards = 64;

int largest_divisor(int64_t of, int at_most) {
  while (at_most > 1 && of % at_most != 0) --at_most;
  return std::max(1, at_most);
}

/// Every axis that is in use stays in use.
void shrink_model_axes(Plan& plan) {
  const bool has_two_levels = plan.cp >= 4 && (plan.cp_style == ContextStyle::hybrid || plan.cp_window > 1);
  plan.cp = std::min(plan.cp, has_two_levels ? 4 : 2);
  plan.ulysses_degree = 2;
  plan.cp_window = has_two_levels ? std::min(plan.cp_window, 2) : 1;
  plan.tp = largest_divisor(kHeads / ulysses_ranks(plan), plan.tp);
  plan.pp = std::min(plan.pp, kStages);
  plan.vpp = std::min(plan.vpp, 2);
  plan.stage_layers.clear();
}

int wanted_replicas(const Scenario& full, const Plan& small) {
  return std::min(full.replicas(), std::clamp(kCards / (small.tp * small.cp * small.pp), 2, kReplicas));
}

void shrink_state_groups(const Scenario& full, Scenario& small) {
  const int copies = small.replicas() * small.plan.cp;
  small.plan.ep = largest_divisor(std::gcd(small.model.experts, copies), full.plan.ep);
  small.plan.expert_skew = 1;
  small.plan.shard_group.reset();
  if (full.plan.shard_group && *full.plan.shard_group < full.replicas() * full.plan.cp) {
    small.plan.shard_group = largest_divisor(copies, std::min(*full.plan.shard_group, copies / 2));
  }
  if (full.plan.regather_group) {
    const int shard = small.plan.shard_group.value_or(copies);
    small.plan.regather_group = largest_divisor(shard, std::min(*full.plan.regather_group, shard / 2));
  }
}

void shrink(VisionShape& vision) {
  const int64_t tokens = std::min<int64_t>(vision.tokens_per_tile(), 4);
  vision.layers = std::min<int64_t>(vision.layers, 2);
  vision.hidden = 8 * kHeads;
  vision.ffn = 2 * vision.hidden;
  vision.heads = kHeads;
  vision.merge = std::min<int64_t>(vision.merge, 4);
  vision.patches = tokens * vision.merge;
  vision.patch_values = std::min<int64_t>(vision.patch_values, 48);
  vision.window = vision.window > 0 ? vision.merge : 0;
  vision.full_every = std::min(vision.full_every, vision.layers);
}

/// Some layers stay frozen if any were, and likewise those that train below and above them.
void shrink_frozen_layers(ModelParts& freeze, int64_t layers, int64_t small_layers) {
  if (freeze.first_layer == freeze.end_layer || layers == small_layers) return;
  const int64_t top = freeze.end_layer < layers ? small_layers - 1 : small_layers;
  const int64_t bottom = freeze.first_layer > 0 ? 1 : 0;
  freeze.first_layer = std::clamp(freeze.first_layer * small_layers / layers, bottom, top - 1);
  freeze.end_layer = std::clamp(freeze.end_layer * small_layers / layers, freeze.first_layer + 1, top);
}

void shrink_lengths(const Train& full, Train& small) {
  std::vector<SampleLength> samples = sample_lengths(full);
  if (full.overlong == Overlong::drop) drop_overlong(samples, full.seq);
  for (SampleLength& sample : samples) {
    const int64_t tokens = std::min<int64_t>(sample.tokens, full.seq);
    sample.tokens = static_cast<std::int32_t>(ceil_div(tokens * small.seq, full.seq));
    if (sample.prompt > 0)
      sample.prompt = static_cast<std::int32_t>(sample.tokens * std::min<int64_t>(sample.prompt, tokens) / tokens);
  }
  small.lengths.listed = std::make_shared<const std::vector<SampleLength>>(std::move(samples));
}

void shrink_fine_tuning(const Scenario& full, Scenario& small) {
  if (std::optional<Lora>& lora = small.train.lora) {
    const int64_t rank = std::min(lora->rank, kLoraRank);
    lora->alpha *= static_cast<double>(rank) / static_cast<double>(lora->rank);
    lora->rank = rank;
    lora->folder.clear();
  }
  shrink_frozen_layers(small.train.freeze, full.model.layers, small.model.layers);
  small.train.tiles = std::min(full.train.tiles, kTiles);
  if (full.train.is_ragged()) shrink_lengths(full.train, small.train);
  small.train.sequences = make_sequences(small);
}

ModelShape shrink(ModelShape model, int64_t seq, int64_t small_seq) {
  const int64_t hidden = kHeads * kHeadDim;
  model.ffn = std::clamp(round_up(model.ffn * hidden / model.hidden, 32), int64_t{32}, 8 * hidden);
  // Grouped-query attention stays grouped, in a ratio that divides the heads.
  const int64_t sharing = model.heads / model.kv_heads;
  model.kv_heads = kHeads / std::min(kHeads, static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(sharing))));
  model.hidden = hidden;
  model.heads = kHeads;
  model.head_dim = kHeadDim;
  model.vocab = std::min(model.vocab, kVocab);
  if (!model.arch.has_rope) model.positions = small_seq;
  model.window = model.window < seq ? ceil_div(model.window * small_seq, seq) : 0;
  if (model.experts > kExperts) {
    model.experts = kExperts;
    model.top_k = std::min(model.top_k, kTopK);
  }
  if (model.vision) shrink(*model.vision);
  model.weights_folder.clear();
  return model;
}

}  // namespace

bool is_large_for_host(const Program& program) {
  return program.model_parameters > kLargestParameters || program.model_flops_per_step > kLargestFlopsPerStep;
}

bool needs_miniature(const Scenario& scenario, const Program& program) {
  return scenario.train.allow_miniature && is_large_for_host(program);
}

Scenario miniature_of(const Scenario& scenario) {
  Plan plan = scenario.plan;
  shrink_model_axes(plan);
  // An interleaved schedule takes micro-batches in groups of one for each stage.
  const int batch_parts = wanted_replicas(scenario, plan) * (plan.vpp > 1 ? plan.pp : 1);
  return miniature_of(scenario,
                      {.layers = std::max(std::min(scenario.model.layers, kLayers), int64_t{plan.pp} * plan.vpp),
                       .seq = round_up(std::min(scenario.train.seq, kSeq), token_parts(plan)),
                       .global_batch = round_up(kGlobalBatch, batch_parts)});
}

Scenario miniature_of(const Scenario& scenario, const MiniatureSize& size) {
  Scenario small = scenario;
  small.train.seq = size.seq;
  small.train.global_batch = size.global_batch;
  small.model = shrink(scenario.model, scenario.train.seq, size.seq);
  small.model.layers = size.layers;
  shrink_fine_tuning(scenario, small);

  Plan& plan = small.plan;
  shrink_model_axes(plan);
  if (size.seq % token_parts(plan) != 0) plan.sp = false;
  if (size.seq % token_parts(plan) != 0) plan.cp = 1;
  plan.pp = static_cast<int>(std::min<int64_t>(plan.pp, size.layers));
  const int replicas = largest_divisor(size.global_batch, wanted_replicas(scenario, plan));
  const int64_t samples = size.global_batch / replicas;
  if (plan.pp == 1 || int64_t{plan.pp} * plan.vpp > size.layers || samples % plan.pp != 0) plan.vpp = 1;
  small.cluster.cards = replicas * plan.tp * plan.cp * plan.pp;
  shrink_state_groups(scenario, small);

  plan.micro_batch = static_cast<int>(std::gcd(plan.micro_batch, samples / (plan.vpp > 1 ? plan.pp : 1)));
  const auto scaled = [&](int layers) {
    return static_cast<int>(
        ceil_div(int64_t{layers} * scenario.plan.pp * size.layers, scenario.model.layers * plan.pp));
  };
  if (plan.recompute_layers) plan.recompute_layers = scaled(*plan.recompute_layers);
  for (int* layers : {&plan.swap_attention, &plan.recompute_mlp, &plan.recompute_activation, &plan.recompute_norm}) {
    if (*layers != kEveryLayer) *layers = scaled(*layers);
  }
  plan.loss_chunk = static_cast<int>(ceil_div(plan.loss_chunk * size.seq, scenario.train.seq));
  return small;
}

MiniatureSize size_of_miniature(const Scenario& miniature) {
  return {miniature.model.layers, miniature.train.seq, miniature.train.global_batch};
}

}  // namespace shardlab
