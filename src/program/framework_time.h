#pragma once

namespace shardlab {

/// What a framework does to the time of a step. A speed is a ratio to the card's own figure.
struct FrameworkTime {
  double gemm_speed = 1;
  double attention_speed = 1;
  double vector_speed = 1;  ///< below 1 where it makes more passes over the activations than the ops need
  double update_speed = 1;
  double collective_speed = 1;
  double launch_scale = 1;        ///< host time for an op, over the card's host_launch; 0 for a compiled graph
  double overlap_slowdown = 0;    ///< compute time lost for each second of communication that it hides
  double micro_batch_host_s = 0;  ///< the card waits this long for the host before each micro-batch
  double step_host_s = 0;         ///< and this long once a step
  bool blocking_sends = false;    ///< without interleaving, a stage waits for its own sends
  bool scatters_sends = false;    ///< tensor ranks each send a part of the hidden state, and gather it on arrival
};

}  // namespace shardlab
