#include "training/compile/miniature_model.h"

#include <bit>

#include "core/units.h"

namespace shardlab {
namespace {

constexpr int64_t kHeadDim = 16;
constexpr int64_t kHidden = kMiniatureHeads * kHeadDim;
constexpr int64_t kVocab = 256;
constexpr int64_t kExperts = 8;
constexpr int64_t kTopK = 2;

struct LayerKind {
  LayerType type;
  bool has_experts;
  int64_t layers = 0;
};

/// In the order in which they first come.
std::vector<LayerKind> layer_kinds(const ModelShape& model) {
  std::vector<LayerKind> kinds;
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    const LayerKind kind{model.type_of(layer), model.has_experts_in(layer)};
    auto found = std::ranges::find_if(
        kinds, [&](const LayerKind& each) { return each.type == kind.type && each.has_experts == kind.has_experts; });
    ++(found == kinds.end() ? kinds.emplace_back(kind) : *found).layers;
  }
  return kinds;
}

/// Each kind has a run of layers, in proportion as far as that leaves every kind one.
void shrink_depth(ModelShape& model, int64_t layers) {
  const std::vector<LayerKind> kinds = layer_kinds(model);
  std::vector<int64_t> counts(kinds.size(), 1);
  for (int64_t spare = layers - std::ssize(kinds); spare > 0; --spare) {
    std::size_t most_owed = 0;
    for (std::size_t i = 1; i < kinds.size(); ++i) {
      if (kinds[i].layers * counts[most_owed] > kinds[most_owed].layers * counts[i]) most_owed = i;
    }
    ++counts[most_owed];
  }
  std::vector<LayerType> types;
  model.dense_layers.clear();
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    for (int64_t n = 0; n < counts[i]; ++n) {
      if (model.experts > 0 && !kinds[i].has_experts) model.dense_layers.push_back(static_cast<int>(types.size()));
      types.push_back(kinds[i].type);
    }
  }
  if (!model.layer_types.empty()) model.layer_types = types;
  if (std::ranges::count(types, LayerType::linear) == 0) model.delta_net.reset();
  if (std::ranges::count(types, LayerType::sliding) == 0) model.window = 0;
  model.layers = layers;
}

void shrink_mixers(ModelShape& model) {
  // Grouped-query attention stays grouped, in a ratio that divides the heads.
  const auto sharing = static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(model.heads / model.kv_heads)));
  model.kv_heads = kMiniatureHeads / std::min(kMiniatureHeads, sharing);
  model.heads = kMiniatureHeads;
  model.score_scalar *= static_cast<double>(kHeadDim) / static_cast<double>(model.head_dim);
  model.head_dim = kHeadDim;
  model.rope_fraction = std::max(1.0, std::round(model.rope_fraction * kHeadDim / 2)) * 2 / kHeadDim;
  if (std::optional<LatentShape>& latent = model.latent) {
    latent = {.kv_rank = 32,
              .q_rank = latent->q_rank > 0 ? 48 : 0,
              .plain_dim = kHeadDim,
              .rope_dim = kHeadDim / 2,
              .value_dim = kHeadDim};
    model.head_dim += latent->rope_dim;
  }
  if (std::optional<DeltaNet>& net = model.delta_net) {
    net = {kMiniatureHeads, kMiniatureHeads * (net->value_heads > net->key_heads ? 2 : 1),
           kHeadDim,        kHeadDim,
           net->taps,       net->is_fused};
  }
  if (!model.rope_scaling) return;
  for (std::vector<double>* factors : {&model.rope_scaling->short_factor, &model.rope_scaling->long_factor}) {
    const std::vector<double> all = std::exchange(*factors, {});
    const int64_t pairs = all.empty() ? 0 : model.rope_width() / 2;
    for (int64_t pair = 0; pair < pairs; ++pair) factors->push_back(all[pair * std::ssize(all) / pairs]);
  }
}

void shrink_feed_forward(ModelShape& model) {
  const int64_t shared_experts = model.shared_ffn % model.ffn == 0 ? model.shared_ffn / model.ffn : 0;
  for (int64_t* width : {&model.ffn, &model.dense_ffn, &model.shared_ffn}) {
    if (*width > 0) *width = std::clamp(round_up(*width * kHidden / model.hidden, 32), int64_t{32}, 8 * kHidden);
  }
  // DeepSeek's config can only give its width in experts.
  if (shared_experts > 0) model.shared_ffn = std::min<int64_t>(shared_experts, 8) * model.ffn;
  if (model.experts <= kExperts) return;
  model.experts = kExperts;
  model.top_k = std::min(model.top_k, kTopK);
  if (Router& router = model.router; router.groups > 1) {
    router.top_groups = router.top_groups < router.groups ? 2 : 4;
    router.groups = 4;
    router.group_rank_by = std::min<int64_t>(router.group_rank_by, 2);
  }
}

void shrink_tower(VisionShape& vision, int64_t rope_pairs) {
  const int64_t tokens = std::min<int64_t>(vision.tokens_per_tile(), 4);
  vision.layers = std::min<int64_t>(vision.layers, 2);
  vision.hidden = 8 * kMiniatureHeads;
  vision.ffn = 2 * vision.hidden;
  vision.heads = kMiniatureHeads;
  vision.merge = std::min<int64_t>(vision.merge, 4);
  vision.patches = tokens * vision.merge;
  vision.patch_values = std::min<int64_t>(vision.patch_values, vision.family == VisionFamily::qwen3 ? 54 : 48);
  vision.window = vision.window > 0 ? vision.merge : 0;
  vision.full_every = std::min(vision.full_every, vision.layers);
  vision.positions = std::min<int64_t>(vision.positions, 25);
  if (!vision.deepstack.empty()) vision.deepstack = {0};
  const auto third = static_cast<int>(rope_pairs / 3);
  if (!vision.rope_sections.empty()) vision.rope_sections = {static_cast<int>(rope_pairs) - 2 * third, third, third};
}

}  // namespace

int64_t kinds_of_layer(const ModelShape& model) { return std::ssize(layer_kinds(model)); }

ModelShape miniature_model(ModelShape model, int64_t seq, const MiniatureSize& size) {
  shrink_depth(model, size.layers);
  shrink_feed_forward(model);
  shrink_mixers(model);
  model.hidden = kHidden;
  model.vocab = std::min(model.vocab, kVocab);
  if (!model.arch.has_rope) model.positions = size.seq;
  model.window =
      model.window < seq || !model.layer_types.empty() ? ceil_div(std::min(model.window, seq) * size.seq, seq) : 0;
  if (model.vision) shrink_tower(*model.vision, model.rope_width() / 2);
  model.weights_folder.clear();
  return model;
}

}  // namespace shardlab
