// Writes a scenario's keys as LLaMA-Factory's own options.
#pragma once

#include "frameworks/reimport.h"
#include "io/document_edit.h"

namespace shardlab::frameworks {

/// Whether the job is beyond PyTorch's DDP.
bool needs_deepspeed(const Scenario& scenario);

/// Changes only what stands for `keys`, and the options that LLaMA-Factory does not take with the new values.
void write_llamafactory_options(DocumentEdit& file, const Scenario& scenario, const KeySet& keys);

/// LLaMA-Factory trains every parameter whose name holds a word, so the last norm cannot be named beside frozen layers.
bool loses_last_norm(const Scenario& scenario);

}  // namespace shardlab::frameworks
