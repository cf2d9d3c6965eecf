// What a run that failed leaves beside its checkpoints: the faults that struck after the last of them.
#pragma once

#include <nlohmann/json.hpp>

#include "training/checkpoint/run_folder.h"

namespace shardlab::checkpoint {

/// Atomically, in place of an earlier record. `run` is what identity_of() gives.
void write_failure_record(const RunFolder& folder, const nlohmann::json& run, const nlohmann::json& faults);

/// Null if there is none, or it is another run's. Throws Damaged or UnreadableFile.
nlohmann::json read_failure_record(const RunFolder& folder, const nlohmann::json& run);

void remove_failure_record(const RunFolder& folder);

}  // namespace shardlab::checkpoint
