// Writes a scenario's keys into a DeepSpeed config, which is a user's or a new one.
#pragma once

#include "frameworks/reimport.h"
#include "io/document_edit.h"

namespace shardlab::frameworks {

struct ConfigPlace {
  Names path;                  ///< of the config in its document; empty where it is the whole
  bool under_trainer = false;  ///< whose own options then give the batch, the dtype and the optimizer's settings
};

/// Changes only what stands for `keys`, and a batch that no longer suits the cards. An "auto" that the Trainer fills
/// from its own options stays.
void write_deepspeed_plan(DocumentEdit& document, const ConfigPlace& place, const Scenario& scenario,
                          const KeySet& keys);

/// With "auto" for what the Trainer's options give, if it is to run under the Trainer.
Json new_deepspeed_config(const Scenario& scenario, bool under_trainer);

/// The keys that only the config can give. A text that differs in one of them is another job.
inline constexpr KeyPatterns kConfigKeys =
    "plan.zero plan.tp plan.offload plan.shard_group plan.regather_group plan.prefetch precision.grad_dtype";

}  // namespace shardlab::frameworks
