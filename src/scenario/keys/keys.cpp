#include "scenario/keys/keys.h"

#include <algorithm>
#include <limits>

#include "core/units.h"
#include "scenario/keys/fields.h"
#include "scenario/keys/fine_tuning_keys.h"
#include "scenario/keys/plan_fields.h"
#include "scenario/keys/profile_keys.h"
#include "scenario/keys/resilience_keys.h"

namespace shardlab {
namespace {

using fields::choice;
using fields::derived;
using fields::flag;
using fields::hccl_buffer;
using fields::integer;
using fields::matters_if;
using fields::never;
using fields::number;

constexpr int64_t kMaxExperts = 4096;
constexpr int64_t kMaxHeads = 4096;
constexpr int64_t kMaxVocab = 1 << 22;
constexpr int64_t kMaxSeq = 1 << 24;
constexpr int64_t kMaxCards = 1 << 20;
constexpr double kMaxScale = 1e38;

bool is_gpt(const Scenario& s) { return s.model.arch == Arch::gpt; }
bool is_llama(const Scenario& s) { return s.model.arch == Arch::llama; }
bool is_fp16(const Scenario& s) { return s.precision.dtype == DType::fp16; }
bool has_experts(const Scenario& s) { return s.model.experts > 0; }
bool has_copies(const Scenario& s) { return s.replicas() * s.plan.cp > 1; }
bool has_tp(const Scenario& s) { return s.plan.tp > 1; }
bool has_pp(const Scenario& s) { return s.plan.pp > 1; }
bool spans_nodes(const Scenario& s) { return s.cluster.cards > s.cluster.cards_per_node; }
bool has_several_axes(const Scenario& s) {
  return std::max({s.plan.tp, s.plan.cp, s.plan.pp, s.replicas()}) < s.cluster.cards;
}
ScalerRule rule_of(const Scenario& s) { return s.precision.loss_scale.rule; }
LossScale rule_defaults(const Scenario& s) { return fields::defaults_of(rule_of(s)); }

std::vector<Key> model_keys() {
  using M = ModelShape;
  const Default required{"required"};
  const Condition llama{"model.arch: llama", is_llama};
  return {
      {"model.from",
       fields::model_source(),
       "Where the other model keys come from; `model: NAME` means this",
       {"none"}},
      {"model.arch", choice(&M::arch, {{"llama", Arch::llama}, {"gpt", Arch::gpt}}),
       "llama is RMSNorm, SwiGLU and RoPE; gpt is LayerNorm, tanh GELU, biases and learned positions"},
      {"model.layers", integer(&M::layers, 1, kMaxLayers), "Transformer layers", required},
      {"model.hidden", integer(&M::hidden, 1, 1 << 18), "Width of the residual stream", required},
      {"model.heads", integer(&M::heads, 1, kMaxHeads), "Query heads", required},
      {"model.kv_heads", integer(&M::kv_heads, 1, kMaxHeads), "Key and value heads",
       derived(&M::kv_heads, "heads", [](const Scenario& s) { return s.model.heads; })},
      {"model.head_dim", integer(&M::head_dim, 1, 1 << 18), "Width of a head",
       derived(
           &M::head_dim, "hidden / heads",
           [](const Scenario& s) { return s.model.hidden % s.model.heads == 0 ? s.model.hidden / s.model.heads : 0; })},
      {"model.ffn", integer(&M::ffn, 1, 1 << 20), "Width of the MLP, or of each expert",
       derived(
           &M::ffn, "gpt: 4 x hidden; llama: 8/3 x hidden, up to a multiple of 256",
           [](const Scenario& s) { return is_gpt(s) ? 4 * s.model.hidden : round_up(8 * s.model.hidden / 3, 256); })},
      matters_if(never, {"model.experts",
                         integer(&M::experts, 0, kMaxExperts),
                         "Experts in each layer; 0 is a dense MLP",
                         {},
                         llama}),
      matters_if(has_experts, {"model.top_k", integer(&M::top_k, 0, kMaxExperts), "Experts that each token goes to",
                               derived(&M::top_k, "2, or experts if fewer",
                                       [](const Scenario& s) { return std::min<int64_t>(2, s.model.experts); })}),
      {"model.normalize_top_k",
       flag(&M::normalize_top_k),
       "The shares of a token's experts are scaled to sum to one",
       {},
       {"model.experts", has_experts}},
      {"model.vocab", integer(&M::vocab, 2, kMaxVocab), "Token ids",
       derived(&M::vocab, "gpt: 50257; llama: 32000", [](const Scenario& s) { return is_gpt(s) ? 50257 : 32000; })},
      {"model.tied", flag(&M::tied), "The head shares the embedding's weights",
       derived(&M::tied, "true under gpt", is_gpt)},
      {"model.qkv_bias", flag(&M::qkv_bias), "Biases on the query, key and value projections",
       derived(&M::qkv_bias, "true under gpt", is_gpt)},
      {"model.attention_out_bias", flag(&M::attention_out_bias), "A bias on attention's output projection",
       derived(&M::attention_out_bias, "true under gpt", is_gpt)},
      {"model.mlp_bias", flag(&M::mlp_bias), "Biases in the MLP", derived(&M::mlp_bias, "true under gpt", is_gpt)},
      {"model.qk_norm", flag(&M::qk_norm), "RMSNorm on each query and key head", {}, llama},
      {"model.window", integer(&M::window, 0, kMaxSeq), "Keys that a query sees, its own included; 0 is all"},
      {"model.norm_eps", number(&M::norm_eps, 1e-30, 1), "Added to the variance in a norm"},
      {"model.init_std", number(&M::init_std, 0, 1000), "Standard deviation of seeded weights"},
      {"model.rope_theta", number(&M::rope_theta, 1, 1e15), "Base of the rotary frequencies", {}, llama},
      {"model.rope_scaling.factor",
       number(&RopeScaling::factor, 1, 1e6),
       "Llama 3.1's stretch of the low rotary frequencies; needs the next three",
       {},
       llama},
      {"model.rope_scaling.low_freq_factor",
       number(&RopeScaling::low_freq_factor, 1e-6, 1e6),
       "Wavelengths over original_positions / this are stretched in full",
       {},
       llama},
      {"model.rope_scaling.high_freq_factor",
       number(&RopeScaling::high_freq_factor, 1e-6, 1e6),
       "Wavelengths under original_positions / this are kept",
       {},
       llama},
      {"model.rope_scaling.original_positions",
       integer(&RopeScaling::original_positions, 1, kMaxSeq),
       "The context length before stretching",
       {},
       llama},
  };
}

std::vector<Key> cluster_keys() {
  return {
      {"cluster.card", fields::card(), "The card, which brings its node's links", fields::default_card()},
      {"cluster.cards", integer(&Cluster::cards, 1, kMaxCards), "Cards in the job"},
      matters_if(spans_nodes,
                 {"cluster.cards_per_node", integer(&Cluster::cards_per_node, 1, 4096), "Cards used in each node",
                  derived(&Cluster::cards_per_node, "the card's",
                          [](const Scenario& s) { return s.cluster.card.cards_per_node; })}),
      {"cluster.hbm", fields::hbm(), "Memory that the framework can use on a card", {"the card's"}},
      {"cluster.network_per_node",
       fields::network_per_node(),
       "Network rate, shared evenly by a node's cards in use",
       {"the card's"}},
      {"cluster.allocator",
       choice(&Cluster::allocator, {{"caching", AllocatorKind::caching}, {"expandable", AllocatorKind::expandable}}),
       "The HBM allocator"},
      matters_if(never, {"cluster.max_split_mib",
                         integer(&Cluster::max_split_mib, 21, 1 << 24),
                         "The allocator's max_split_size_mb: it keeps blocks of this size or more whole",
                         {"no limit"}}),
      matters_if(never, {"cluster.hccl_buffer_mib",
                         hccl_buffer(&Cluster::hccl_buffer_mib, &CardSpec::communicator_bytes, 1),
                         "HCCL_BUFFSIZE; each group that a card is in holds twice this",
                         {"the card's"}}),
      matters_if(never, {"cluster.p2p_hccl_buffer_mib",
                         hccl_buffer(&Cluster::p2p_hccl_buffer_mib, &CardSpec::p2p_communicator_bytes, 0),
                         "P2P_HCCL_BUFFSIZE; likewise for each pipeline neighbour",
                         {"the card's"}}),
      matters_if(never, {"cluster.algorithm", fields::algorithm(),
                         "Forced on the collectives that it can carry out; the rest choose their own"}),
      matters_if(spans_nodes, {"cluster.oversubscription", number(&Cluster::oversubscription, 1, 1000),
                               "What the cards under a leaf switch can send, over what the switch can pass up"}),
      matters_if(never, {"cluster.card_links", flag(&Cluster::card_links),
                         "false takes away HCCS, UB or NVLink, which leaves PCIe"}),
  };
}

std::vector<Key> plan_keys() {
  const Condition full{"plan.recompute: full", [](const Scenario& s) { return s.plan.recompute == Recompute::full; }};
  return {
      {"plan.framework",
       fields::framework(),
       "Whose buffers, speeds and defaults to take; see docs/frameworks.md",
       {"the one that the job would run under"}},
      matters_if(never, {"plan.software_year",
                         integer(&Plan::software_year, 2018, 2100),
                         "The framework's defaults are those of this year",
                         {"the newest"}}),
      {"plan.micro_batch", integer(&Plan::micro_batch, 1, 1 << 16), "Sequences in a card's forward and backward pass"},
      {"plan.zero", integer(&Plan::zero, 0, 3), "1 shards optimizer state, 2 gradients too, 3 weights too"},
      matters_if(never, {"plan.shard_group",
                         integer(&Plan::shard_group, 1, kMaxCards),
                         "Shard within groups of this many cards, and replicate across them",
                         {"dp x cp"}}),
      matters_if(never, {"plan.regather_group",
                         integer(&Plan::regather_group, 1, kMaxCards),
                         "ZeRO-3 keeps a second slice, so that the backward pass gathers within this many cards (hpZ)",
                         {"none"}}),
      matters_if(has_copies,
                 {"plan.bucket_elements", integer(&Plan::bucket_elements, 1, 1'000'000'000'000),
                  "A block's parameters travel in buckets of at most this many elements, or of one parameter"}),
      matters_if(
          [](const Scenario& s) { return s.plan.zero == 3; },
          {"plan.prefetch", integer(&Plan::prefetch, 0, kMaxLayers), "Blocks whose weights ZeRO-3 gathers ahead"}),
      {"plan.recompute",
       choice(&Plan::recompute,
              {{"none", Recompute::none}, {"selective", Recompute::selective}, {"full", Recompute::full}}),
       "Activation checkpointing; selective recomputes the attention core"},
      {"plan.recompute_layers",
       integer(&Plan::recompute_layers, 0, kMaxLayers),
       "Recompute only this many layers of each stage",
       {"all"},
       full},
      {"plan.recompute_interval",
       integer(&Plan::recompute_interval, 1, kMaxLayers),
       "Keep one input for this many layers",
       {},
       full},
      matters_if(never, {"plan.offload", fields::offload(), "What is kept in host memory and crosses PCIe"}),
      {"plan.flash", flag(&Plan::flash), "Attention keeps no matrix of scores"},
      {"plan.fuse", flag(&Plan::fuse), "Fused norms, activations and GEMM epilogues"},
      {"plan.fuse_loss", flag(&Plan::fuse_loss), "No fp32 copy of the logits"},
      {"plan.fuse_update", flag(&Plan::fuse_update), "A fused optimizer, which makes no temporaries"},
      matters_if(has_copies,
                 {"plan.overlap_dp", flag(&Plan::overlap_dp), "Data-parallel collectives run beside compute"}),
  };
}

std::vector<Key> axis_keys() {
  using S = PipelineSchedule;
  return {
      matters_if(never, {"plan.tp", integer(&Plan::tp, 1, kMaxHeads),
                         "Cards that split each layer's heads and MLP, and the vocabulary"}),
      matters_if(has_tp, {"plan.sp", flag(&Plan::sp), "The tp cards split the tokens of norms and residuals too"}),
      matters_if(has_tp, {"plan.overlap_tp", flag(&Plan::overlap_tp),
                          "A GEMM and its tp collective are cut into pieces that overlap"}),
      matters_if(never, {"plan.cp", integer(&Plan::cp, 1, kMaxCards), "Cards that split each sequence"}),
      matters_if(
          [](const Scenario& s) { return s.plan.cp > 1; },
          {"plan.cp_style", choice(&Plan::cp_style, {{"ring", ContextStyle::ring}, {"ulysses", ContextStyle::ulysses}}),
           "ring passes keys and values on; ulysses trades tokens for heads"}),
      matters_if(has_experts, {"plan.ep", integer(&Plan::ep, 1, kMaxExperts),
                               "Cards that split the experts, out of the dp x cp cards"}),
      matters_if([](const Scenario& s) { return s.plan.ep > 1; },
                 {"plan.expert_skew", number(&Plan::expert_skew, 1, kMaxExperts),
                  "What an estimate assumes: the busiest card's routed tokens over the mean"}),
      matters_if(never, {"plan.pp", integer(&Plan::pp, 1, kMaxLayers), "Pipeline stages"}),
      matters_if(has_pp, {"plan.vpp", integer(&Plan::vpp, 1, kMaxLayers),
                          "Chunks of layers in a stage; above 1 the schedule interleaves"}),
      matters_if(has_pp, {"plan.schedule",
                          choice(&Plan::schedule,
                                 {{"1f1b", S::one_f_one_b}, {"gpipe", S::gpipe}, {"zero-bubble", S::zero_bubble}}),
                          "The order of a stage's passes; zero-bubble is ZB-H1"}),
      {"plan.stage_layers", fields::stage_layers(), "Layers in each stage", {"as even as can be"}},
      matters_if(has_several_axes,
                 {"plan.order", fields::order(),
                  "Neighbouring cards differ along the first axis; those left out follow in the default order"}),
  };
}

std::vector<Key> precision_keys() {
  using L = LossScale;
  using Rule = ScalerRule;
  const std::vector<std::pair<std::string, DType>> dtypes = {
      {"fp32", DType::fp32}, {"bf16", DType::bf16}, {"fp16", DType::fp16}};
  const Condition dynamic{"a dynamic scale under precision.dtype: fp16",
                          [](const Scenario& s) { return is_fp16(s) && rule_of(s) != Rule::fixed; }};
  const Condition deepspeed{"the rule deepspeed", [](const Scenario& s) { return rule_of(s) == Rule::deepspeed; }};
  const Condition counting{"the rule deepspeed or megatron", [](const Scenario& s) {
                             return rule_of(s) == Rule::deepspeed || rule_of(s) == Rule::megatron;
                           }};
  return {
      {"precision.dtype", choice(&Precision::dtype, dtypes), "Of weights and activations",
       derived(&Precision::dtype, "bf16, or fp16 on a card without it",
               [](const Scenario& s) { return s.cluster.card.has_bf16 ? DType::bf16 : DType::fp16; })},
      {"precision.master", flag(&Precision::master),
       "An fp32 copy of the weights takes the updates; without it, gradients and moments are in precision.dtype"},
      {"precision.grad_dtype", fields::grad_dtype(),
       "Gradients are accumulated and reduced in this; same follows precision.dtype",
       derived(&Precision::grad_dtype, "fp32, or same without precision.master",
               [](const Scenario& s) { return s.precision.master ? DType::fp32 : s.precision.dtype; })},
      {"precision.loss_scale",
       fields::loss_scale(),
       "A number is a fixed scale",
       {},
       {"precision.dtype: fp16", is_fp16}},
      {"precision.loss_scale.rule",
       choice(&L::rule, {{"standard", Rule::standard},
                         {"pytorch", Rule::pytorch},
                         {"deepspeed", Rule::deepspeed},
                         {"megatron", Rule::megatron}}),
       "Whose scaler to follow", derived(&L::rule, "standard", [](const Scenario&) { return Rule::standard; }),
       dynamic},
      {"precision.loss_scale.initial", number(&L::initial, 1e-30, kMaxScale), "The first scale",
       derived(&L::initial, "the rule's, within min and max",
               [](const Scenario& s) { return rule_defaults(s).initial; }),
       dynamic},
      {"precision.loss_scale.window", integer(&L::window, 1, kMaxSteps), "Clean steps before the scale doubles",
       derived(&L::window, "the rule's", [](const Scenario& s) { return rule_defaults(s).window; }), dynamic},
      {"precision.loss_scale.hysteresis", integer(&L::hysteresis, 1, kMaxSteps), "Overflows before the scale halves",
       derived(&L::hysteresis, "the rule's", [](const Scenario& s) { return rule_defaults(s).hysteresis; }), counting},
      {"precision.loss_scale.consecutive_hysteresis",
       flag(&L::consecutive_hysteresis),
       "Every clean step restarts the count of overflows",
       {},
       deepspeed},
      {"precision.loss_scale.min", number(&L::min, 0, kMaxScale), "The lowest scale",
       derived(&L::min, "the rule's, or initial if lower",
               [](const Scenario& s) { return std::min(rule_defaults(s).min, s.precision.loss_scale.initial); }),
       dynamic},
      {"precision.loss_scale.max", number(&L::max, 1e-30, kMaxScale), "The highest scale",
       derived(&L::max, "the rule's, or initial if higher",
               [](const Scenario& s) { return std::max(rule_defaults(s).max, s.precision.loss_scale.initial); }),
       dynamic},
  };
}

std::vector<Key> train_keys() {
  return {
      {"train.steps", integer(&Train::steps, 1, kMaxSteps), "Optimizer steps"},
      {"train.global_batch", integer(&Train::global_batch, 1, 1 << 24), "Sequences in an optimizer step",
       derived(&Train::global_batch, "8 x cards", [](const Scenario& s) { return int64_t{8} * s.cluster.cards; })},
      {"train.lr", number(&Train::lr, 0, 1e30), "Peak learning rate"},
      {"train.warmup_steps", integer(&Train::warmup_steps, 0, kMaxSteps), "Steps over which the learning rate rises"},
      {"train.lr_schedule",
       choice(&Train::lr_schedule,
              {{"constant", LrSchedule::constant}, {"linear", LrSchedule::linear}, {"cosine", LrSchedule::cosine}}),
       "Decay after the warm-up"},
      {"train.betas", fields::betas(), "AdamW's decay rates for the two moments"},
      {"train.eps", number(&Train::eps, 1e-30, 1000), "AdamW's epsilon"},
      {"train.weight_decay", number(&Train::weight_decay, 0, 1000), "On matrices and embeddings only"},
      {"train.clip", number(&Train::clip, 0, 1e30), "Limit on the global gradient norm; 0 is off"},
      {"train.seed", integer(&Train::seed, 0, std::numeric_limits<int64_t>::max()),
       "Of the weights and the built-in language"},
      {"train.data", fields::data(), "Text, read as bytes, or .npy token ids"},
      {"train.miniature", fields::miniature(), "auto trains a miniature of a model that is too large for the host"},
  };
}

/// Each of these is the other's default. The loader gives a table that is left unset its rows.
std::vector<Key> length_keys() {
  return {
      {"model.positions",
       integer(&ModelShape::positions, 0, kMaxSeq),
       "Rows of the learned position table",
       {"train.seq"},
       {"model.arch: gpt", is_gpt}},
      {"train.seq", integer(&Train::seq, 1, kMaxSeq), "Tokens in a sequence",
       derived(&Train::seq, "4096, or model.positions if fewer",
               [](const Scenario& s) {
                 return s.model.positions > 0 ? std::min(s.train.seq, s.model.positions) : s.train.seq;
               })},
  };
}

}  // namespace

std::string Key::default_text() const {
  const std::string text = fallback.text.empty() ? field.show(Scenario{}) : fallback.text;
  return text.empty() ? "none" : text;
}

void Key::set(Scenario& scenario, const Setting& setting) const {
  if (applies_to(scenario)) return field.set(scenario, setting);
  const std::string before = field.show(scenario);
  field.set(scenario, setting);
  if (const std::string after = field.show(scenario); after != before || after != field.show(Scenario{})) {
    setting.reject(
        fmt::format("applies only with {}; choose that, or remove this key (--set {}=null)", only_with.text, path));
  }
}

const std::vector<Key>& scenario_keys() {
  static const std::vector<Key> keys = [] {
    std::vector<Key> all;
    for (const auto& part : {model_keys(), vision_keys(), length_keys(), cluster_keys(), plan_keys(), axis_keys(),
                             precision_keys(), train_keys(), fine_tuning_keys(), resilience_keys(), profile_keys()}) {
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }();
  return keys;
}

}  // namespace shardlab
