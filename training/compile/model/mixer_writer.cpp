// The blocks that mix tokens: grouped attention, latent attention and Gated DeltaNet.
#include <cmath>

#include "core/units.h"
#include "kernels/delta_rule.h"
#include "training/compile/model/layer_writer.h"

namespace shardlab {

TensorId LayerWriter::write(const GroupedAttention& attention, TensorId x) {
  is_split_ = attention.heads % tp_ == 0 && (attention.tile_rows == 0 || attention.qk_norm_width == 0);
  const Names names = attention.has_gate ? Names{"q", "q_gate", "k", "v"} : Names{"q", "k", "v"};
  const TensorIds inputs = column_parallel(names, enter_region("input", x), attention.head_dim);
  TensorId q = inputs.front();
  TensorId k = inputs.end()[-2];
  if (attention.qk_norm_width > 0) {
    q = head_norm("q_norm", q, attention);
    k = head_norm("k_norm", k, attention);
  }
  if (attention.rope) {
    q = rope(q, {*attention.rope, attention.head_dim, attention.tile_rows});
    k = rope(k, {*attention.rope, attention.head_dim, attention.tile_rows});
  }
  TensorId mixed = attend(q, k, inputs.back(),
                          {.head_dim = attention.head_dim,
                           .window = attention.window,
                           .patch_group = attention.patch_group,
                           .scale = attention.score_scale,
                           .score_cap = attention.score_cap},
                          attention.has_sinks ? head_vector("sinks", 0, init_std_) : kNoTensor);
  if (attention.has_gate) {
    mixed = multiply("gated attention", mixed, activate(kernels::Activation::sigmoid, inputs[1], "output_gate"),
                     "output_gate");
  }
  return reduce("out", row_parallel("out", mixed));
}

/// The down projections are replicated, so under sequence parallelism only the latents are gathered.
TensorId LayerWriter::write(const LatentAttention& attention, TensorId x) {
  const auto& [kv_rank, q_rank, plain_dim, rope_dim, value_dim] = attention.shape;
  const int64_t key_dim = plain_dim + rope_dim;
  const NormSpec latent_norm{kernels::NormKind::rms, 1e-6};  // whatever the model's other norms use
  enter_scope("mixer.latent");
  const TensorIds down = replicated(q_rank > 0 ? Names{"q_down", "kv_down", "k_rope"} : Names{"kv_down", "k_rope"}, x);
  TensorId q = enter_region("q_input", q_rank > 0 ? norm("q_latent_norm", down[0], q_rank, latent_norm) : x);
  const TensorId latent = enter_region("kv_input", norm("kv_latent_norm", down.end()[-2], kv_rank, latent_norm));
  const TensorId shared_key = enter_region("kv_input", down.back());

  enter_scope("mixer.latent.expand");
  q = rope(column_parallel({q_rank > 0 ? "q_up" : "q"}, q)[0], {attention.rope, key_dim, 0, plain_dim});
  if (draft_.program.decodes)
    return attend_in_latent(attention, q, latent, rope(shared_key, {attention.rope, rope_dim}));
  const TensorIds up = column_parallel({"kv_up", "v_up"}, latent);
  TensorId k = apply("join", "k",
                     {OpKind::join_heads,
                      {up[0], rope(shared_key, {attention.rope, rope_dim})},
                      {},
                      {},
                      attr::HeadWidths{plain_dim, rope_dim}},
                     attention.heads * key_dim);
  const LatentPadding padding = draft_.scenario.plan.latent_padding;
  const int64_t padded_key = padding == LatentPadding::all ? round_up(std::max(key_dim, value_dim), 128) : key_dim;
  const int64_t padded_value = padding == LatentPadding::none ? value_dim : std::max(padded_key, value_dim);
  q = resize_heads(q, key_dim, padded_key);
  k = resize_heads(k, key_dim, padded_key);
  const TensorId v = resize_heads(up[1], value_dim, padded_value);

  enter_scope("mixer.latent");
  TensorId mixed = attend(q, k, v,
                          {.head_dim = padded_key,
                           .scale = latent_score_gain(attention.rope) / std::sqrt(key_dim),
                           .value_dim = padded_value,
                           .padding = padded_key - key_dim + padded_value - value_dim});
  mixed = resize_heads(mixed, padded_value, value_dim);
  enter_scope("mixer");
  return reduce("out", row_parallel("out", mixed));
}

/// The up projections move to the queries and the results (DeepSeek-V2, 2024), so only the latents are ever cached.
TensorId LayerWriter::attend_in_latent(const LatentAttention& attention, TensorId q, TensorId latent,
                                       TensorId shared_key) {
  const auto& [kv_rank, q_rank, plain_dim, rope_dim, value_dim] = attention.shape;
  const auto project = [&](const std::string& name, TensorId x, attr::HeadWidths widths, int64_t head_width) {
    const TensorId weight = matrix({.name = name,
                                    .rows = shape_of(name).rows,
                                    .cols = shape_of(name).cols,
                                    .initial_deviation = init_std_,
                                    .split = Split::rows});
    return apply(name, name, {OpKind::project_heads, {x, weight}, {}, {}, widths}, attention.heads * head_width);
  };
  const int64_t key_dim = kv_rank + rope_dim;
  q = project("kv_up", q, {plain_dim, rope_dim}, key_dim);
  const TensorId k = apply(
      "join", "k", {OpKind::join_heads, {latent, shared_key}, {}, {}, attr::HeadWidths{kv_rank, rope_dim}}, key_dim);
  const TensorId mixed = attend(q, k, kNoTensor,
                                {.head_dim = key_dim,
                                 .scale = latent_score_gain(attention.rope) / std::sqrt(plain_dim + rope_dim),
                                 .value_dim = kv_rank});
  const TensorId values = project("v_up", mixed, {value_dim, 0}, value_dim);
  unit_.forward.back().inverse = true;
  enter_scope("mixer");
  return reduce("out", row_parallel("out", values));
}

/// The ops in `scan` look across tokens.
TensorId LayerWriter::write(const DeltaNet& net, TensorId x) {
  const TensorIds inputs =
      column_parallel({"delta_q", "delta_k", "delta_v", "delta_z", "delta_b", "delta_a"}, enter_region("input", x));
  const TensorId beta = activate(kernels::Activation::sigmoid, inputs[4], "beta");
  // Transformers draws A evenly from 0 to 16, and its logarithm then has about this mean and deviation.
  const TensorId a_log = head_vector("a_log", 1.8, 0.9);
  const TensorId decay = apply("decay", "decay", {OpKind::decay, {inputs[5], a_log, head_vector("dt_bias", 1)}});
  draft_.tensor(decay).dtype = DType::fp32;

  enter_scope("mixer.scan");
  TensorIds mixed;
  for (const std::string name : {"conv_q", "conv_k", "conv_v"}) {
    const TensorId taps = matrix({.name = name,
                                  .rows = shape_of(name).rows,
                                  .cols = net.taps,
                                  .initial_deviation = init_std_,
                                  .split = Split::rows});
    TensorId y = apply("conv", name, {OpKind::convolve, {inputs[mixed.size()], taps}});
    if (name != "conv_v" && net.value_heads > net.key_heads) {
      y = apply("repeat", name + " repeated", {OpKind::repeat_heads, {y}, {}, {}, attr::Attention{net.key_dim}},
                net.value_heads * net.key_dim);
    }
    mixed.push_back(y);
  }
  const TensorId inverse =
      activation("chunk inverses", tokens(), {net.value_heads * kernels::kDeltaChunk}, draft_.tensor(x).dtype);
  TensorId y = append("rule", {OpKind::delta_rule,
                               {mixed[0], mixed[1], mixed[2], decay, beta},
                               {activation_like("delta output", mixed[2]), inverse}});

  enter_scope("mixer");
  y = norm("delta_norm", y, net.value_dim, {kernels::NormKind::rms, layer_.norm.eps});
  y = multiply("gated delta output", activate(kernels::Activation::silu, inputs[3], "output_gate"), y, "output_gate");
  return reduce("delta_out", row_parallel("delta_out", y));
}

/// A norm that spans the heads of several tensor ranks sums their squares first.
TensorId LayerWriter::head_norm(const std::string& name, TensorId x, const GroupedAttention& attention) {
  const int64_t width = shape_of(name).rows;
  const NormSpec spec{kernels::NormKind::rms, attention.tile_rows > 0 ? 1e-6 : layer_.norm.eps,
                      layer_.norm.is_zero_centred};
  if (width == attention.head_dim || tp_ == 1 || !is_split_) return norm(name, x, width, spec);
  TensorId squares = apply(name, name + " squares", {OpKind::dot_rows, {x, x}}, 1);
  draft_.tensor(squares).dtype = DType::fp32;
  // Ranks that hold the same KV head each count it.
  const auto summed = static_cast<double>(std::max(width, tp_ * attention.head_dim));
  squares = apply(name, name + " mean square", {OpKind::scale, {squares}, {}, {}, attr::Scalar{1 / summed}});
  squares = copy_to_tensor_parallel(name, reduce_from_tensor_parallel(name, squares));
  const TensorId factor =
      apply(name, name + " factor", {OpKind::inverse_root, {squares}, {}, {}, attr::Scalar{spec.eps}});
  return scale_columns(name, apply(name, name + " unit", {OpKind::multiply_column, {x, factor}}), spec.is_zero_centred);
}

/// A parameter with a value for each head.
TensorId LayerWriter::head_vector(const std::string& name, double mean, double deviation) {
  return parameter({.name = name + ".weight",
                    .rows = shape_of(name).rows,
                    .cols = 1,
                    .initial_mean = mean,
                    .initial_deviation = deviation,
                    .split = Split::rows,
                    .is_vector = true});
}

TensorId LayerWriter::rope(TensorId x, const attr::Rotary& rotary) {
  return append("rope", {OpKind::rope, {x}, {draft_.add_like(x, " rotated")}, {}, rotary});
}

TensorId LayerWriter::resize_heads(TensorId x, int64_t from, int64_t to) {
  if (from == to) return x;
  const std::string name = draft_.tensor(x).name + (to > from ? " padded" : " cropped");
  return apply("pad", name, {OpKind::resize_heads, {x}, {}, {}, attr::HeadWidths{from, to}}, width_of(x) / from * to);
}

/// Each head product has its own operands' width as its head_dim.
TensorId LayerWriter::attend(TensorId q, TensorId k, TensorId v, attr::Attention attention, TensorId sinks) {
  const int64_t heads = width_of(q) / attention.head_dim;
  if (draft_.program.decodes) {
    return apply("core", "attention output", {OpKind::attend_cached, {q, k, v, sinks}, {}, {}, attention},
                 heads * attention.value_width());
  }
  const Extent keys = attention.patch_group > 0 ? Extent{attention.patch_group} : Extent{1, Symbol::seq};
  TensorId scores = activation("attention scores", draft_.tensor(q).rows.times(heads), keys, draft_.tensor(q).dtype);
  attention.is_scaled = true;
  if (rates().attention > 0) attention.dropout = mask_of("core", rates().attention, heads);
  append("core", {OpKind::head_scores, {q, k}, {scores}, {}, attention});
  if (attention.score_cap > 0)
    scores = apply("core", "capped scores", {OpKind::soft_cap, {scores}, {}, {}, attr::Scalar{attention.score_cap}});
  attention.is_scaled = false;
  Op softmax{OpKind::softmax, {scores}, {}, {}, attention};
  if (sinks != kNoTensor) softmax.inputs.push_back(sinks);
  TensorId shares = apply("core", "attention probabilities", std::move(softmax));
  if (attention.dropout.rate > 0)
    shares = apply("core", "dropped probabilities", {OpKind::drop_scores, {shares}, {}, {}, attention});
  attention.head_dim = attention.value_width();
  const TensorId output =
      activation("attention output", draft_.tensor(q).rows, {heads * attention.head_dim}, draft_.tensor(q).dtype);
  return append("core", {OpKind::head_mix, {shares, v}, {output}, {}, attention});
}

}  // namespace shardlab
