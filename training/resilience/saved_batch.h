#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace shardlab {

/// The `train.global_batch` of the run in a checkpoint directory, if it holds a sound manifest.
std::optional<int64_t> saved_global_batch(const std::filesystem::path& dir);

}  // namespace shardlab
