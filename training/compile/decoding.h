// The program that generates one token for each request of a batch.
#pragma once

#include "program/program.h"
#include "scenario/scenario.h"

namespace shardlab {

/// The scenario's language model, cluster, dtype and model axes, with nothing that belongs to training. A micro-batch
/// is the requests, and train.seq their context. Throws InputError if the axes do not split the model.
Scenario decoding_job(const Scenario& scenario);

struct DecodingProgram {
  Program program;
  TensorIds caches;             ///< the keys and values, latents or states that each layer keeps
  TensorId logits = kNoTensor;  ///< of the last step: a row for each request, and a tensor rank's columns

  [[nodiscard]] int64_t cache_bytes(const Stage& stage) const;
};

/// `job` is a decoding_job(). Step s takes the token at place s - 1, and its time is that of the context's last.
DecodingProgram compile_decoding(const Scenario& job);

}  // namespace shardlab
