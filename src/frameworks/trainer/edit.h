// What the edits of Trainer jobs share.
#pragma once

#include "frameworks/job_edit.h"

namespace shardlab::frameworks {

/// The keys of a search that every tool over the Trainer has settings for.
inline constexpr KeyPatterns kTrainerWrites = "plan.zero plan.offload plan.micro_batch plan.recompute";

/// Under the name that the job has for it, or else the one that its tool takes.
void write_sample_length(JobEdit& edit, const Scenario& scenario);
/// The plan, in the DeepSpeed config that the job names. False if it has no such file.
bool write_deepspeed_file(JobEdit& edit, const Scenario& scenario, const KeySet& keys);
/// What neither DDP, nor FSDP, nor the job's DeepSpeed config can be edited to.
std::optional<std::string> sharding_fault(const Scenario& scenario);

}  // namespace shardlab::frameworks
