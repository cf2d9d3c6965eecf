// The writers behind emit.h. Each `_fault` names what its format has no setting for.
#pragma once

#include "frameworks/emit.h"
#include "frameworks/sources.h"
#include "io/document_edit.h"

namespace shardlab::frameworks {

using emitting::DocumentEdit;
using emitting::dumped;
using emitting::Json;
using emitting::json_from;

/// What the scenario was loaded from.
struct Inputs {
  Names sources;
  Names overrides;
};

std::optional<std::string> megatron_fault(const Scenario& scenario, EmitFormat format);
Emitted megatron_script(const Scenario& scenario, EmitFormat format, const Inputs& inputs);

std::optional<std::string> deepspeed_fault(const Scenario& scenario);
/// Those of its faults that hold for PyTorch's DDP too.
std::optional<std::string> deepspeed_plan_fault(const Scenario& scenario);
/// Whether the job's own files run it under FSDP, and the plan shards as they do.
bool keeps_imported_fsdp(const Scenario& scenario);
Emitted deepspeed_config(const Scenario& scenario, const Inputs& inputs);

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

std::optional<std::string> llamafactory_fault(const Scenario& scenario);
Emitted llamafactory_file(const Scenario& scenario, const Inputs& inputs);

/// For a scenario that has a job_format_of().
Emitted edited_job(const Scenario& scenario, const Inputs& inputs);

/// Whether the job is beyond PyTorch's DDP.
bool needs_deepspeed(const Scenario& scenario);

/// Changes only what stands for `keys`, and the options that LLaMA-Factory does not take with the new values.
void write_llamafactory_options(DocumentEdit& file, const Scenario& scenario, const KeySet& keys);

/// LLaMA-Factory trains every parameter whose name holds a word, so the last norm cannot be named beside frozen layers.
bool loses_last_norm(const Scenario& scenario);

/// The key's value, typed as a JSON or YAML file of options has it. Null if it has none.
Json option_value(const Scenario& scenario, KeyName key);

/// What of each script or job file a new file does not carry.
Names notes_on_options_left(const std::vector<Source>& sources);
/// What a user must know of a new DeepSpeed or LLaMA-Factory file for the job of these sources.
Names notes_on_new_file(const Scenario& scenario, const std::vector<Source>& sources, EmitFormat format);

}  // namespace shardlab::frameworks
