#pragma once

namespace shardlab {

/// How a framework's model reaches the card. configs/rules/eager.yaml has what each op then asks of the host.
enum class ModelCode {
  direct,        ///< one launch for each op
  fused,         ///< eager PyTorch around fused kernels, as in Megatron
  transformers,  ///< eager PyTorch, with norms, rotations and gates spelled out
};

/// What a framework does to the time of a step. A speed is a ratio to the card's own figure.
struct FrameworkTime {
  double gemm_speed = 1;
  double attention_speed = 1;
  double vector_speed = 1;  ///< below 1 where it makes more passes over the activations than the ops need
  double update_speed = 1;
  double collective_speed = 1;
  double launch_scale = 1;        ///< of all the host's work for an op; 0 for a compiled graph
  double overlap_slowdown = 0;    ///< compute time lost for each second of communication that it hides
  double micro_batch_host_s = 0;  ///< the card waits this long for the host before each micro-batch
  double step_host_s = 0;         ///< and this long once a step
  bool blocking_sends = false;    ///< without interleaving, a stage waits for its own sends
  bool scatters_sends = false;    ///< tensor ranks each send a part of the hidden state, and gather it on arrival
  double routing_speed =
      1;  ///< of choosing experts, and of sorting tokens for them and back, where no fused kernel does
  ModelCode model_code = ModelCode::direct;
  double module_hook_ops = 0;      ///< eager ops that ZeRO-3 adds to each pass of a module
  double gradient_hook_ops = 0;    ///< eager ops that ZeRO adds for each parameter's gradient
  double unfused_share = 1;        ///< of the bytes that eager code moves beyond a fused kernel's, those that reach HBM
  double image_host_s = 0;         ///< the card waits this long for the host for each sample with images
  bool waits_for_slowest = false;  ///< a step runs at the pace of the slowest card and the slowest node's network
};

}  // namespace shardlab
