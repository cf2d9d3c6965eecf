#include "program/op.h"

namespace shardlab {

std::string_view name_of(OpKind kind) {
  switch (kind) {
    case OpKind::move: return "move";
    case OpKind::release: return "release";
    case OpKind::wait: return "wait";
    case OpKind::zeros: return "zeros";
    case OpKind::clear: return "clear";
    case OpKind::load_tokens: return "load_tokens";
    case OpKind::load_targets: return "load_targets";
    case OpKind::load_patches: return "load_patches";
    case OpKind::merge_patches: return "merge_patches";
    case OpKind::place_images: return "place_images";
    case OpKind::clear_images: return "clear_images";
    case OpKind::take_images: return "take_images";
    case OpKind::cast: return "cast";
    case OpKind::add: return "add";
    case OpKind::accumulate: return "accumulate";
    case OpKind::multiply: return "multiply";
    case OpKind::add_row: return "add_row";
    case OpKind::multiply_row: return "multiply_row";
    case OpKind::row_gradient: return "row_gradient";
    case OpKind::activation: return "activation";
    case OpKind::activation_backward: return "activation_backward";
    case OpKind::swiglu: return "swiglu";
    case OpKind::swiglu_backward: return "swiglu_backward";
    case OpKind::rope: return "rope";
    case OpKind::norm: return "norm";
    case OpKind::norm_backward: return "norm_backward";
    case OpKind::norm_weight_gradient: return "norm_weight_gradient";
    case OpKind::linear: return "linear";
    case OpKind::linear_input_gradient: return "linear_input_gradient";
    case OpKind::linear_weight_gradient: return "linear_weight_gradient";
    case OpKind::embed: return "embed";
    case OpKind::embed_gradient: return "embed_gradient";
    case OpKind::add_positions: return "add_positions";
    case OpKind::positions_gradient: return "positions_gradient";
    case OpKind::head_scores: return "head_scores";
    case OpKind::head_mix: return "head_mix";
    case OpKind::head_mix_transposed: return "head_mix_transposed";
    case OpKind::softmax: return "softmax";
    case OpKind::softmax_backward: return "softmax_backward";
    case OpKind::attention: return "attention";
    case OpKind::attention_backward: return "attention_backward";
    case OpKind::take_scored: return "take_scored";
    case OpKind::logit_stats: return "logit_stats";
    case OpKind::cross_entropy: return "cross_entropy";
    case OpKind::cross_entropy_backward: return "cross_entropy_backward";
    case OpKind::all_reduce: return "all_reduce";
    case OpKind::reduce_scatter: return "reduce_scatter";
    case OpKind::all_gather: return "all_gather";
    case OpKind::overhead: return "framework overhead";
    case OpKind::reserve: return "reserve";
    case OpKind::copy: return "copy";
    case OpKind::route: return "route";
    case OpKind::route_backward: return "route_backward";
    case OpKind::read_counts: return "read_counts";
    case OpKind::dispatch: return "dispatch";
    case OpKind::combine: return "combine";
    case OpKind::combine_backward: return "combine_backward";
    case OpKind::transpose: return "transpose";
    case OpKind::repeat_heads: return "repeat_heads";
    case OpKind::merge_attention: return "merge_attention";
    case OpKind::all_to_all: return "all_to_all";
    case OpKind::shift: return "shift";
    case OpKind::send: return "send";
    case OpKind::receive: return "receive";
    case OpKind::initialise: return "initialise";
    case OpKind::initialise_moments: return "initialise_moments";
    case OpKind::square_sum: return "square_sum";
    case OpKind::decide: return "decide";
    case OpKind::adamw: return "adamw";
  }
  return {};
}

}  // namespace shardlab
