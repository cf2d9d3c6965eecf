// Which changes of scenario a resume may make.
#pragma once

#include "training/checkpoint/manifest.h"

namespace shardlab::checkpoint {

/// The model, what trains in it, and all that decides which tokens a step reads, by scenario key. A fine-tune's keys
/// are absent where they are not in use.
nlohmann::json identity_of(const Scenario& scenario);

/// The other keys that change the numbers.
nlohmann::json settings_of(const Scenario& scenario);

/// Such as "train.seed was 0 and is now 1", for each key that differs.
std::vector<std::string> differences(const nlohmann::json& saved, const nlohmann::json& now);

/// Throws InputError if the checkpoint in `folder` is of another model or run.
void require_same_run(const std::filesystem::path& folder, const Manifest& saved, const nlohmann::json& identity);

/// Throws InputError if the run that saved it read other frozen weights than `model` has.
void require_same_base(const std::filesystem::path& folder, const Manifest& saved, const ModelShape& model);

}  // namespace shardlab::checkpoint
