#pragma once

#include <string>
#include <vector>

#include "io/durable_file.h"

namespace shardlab::checkpoint {

struct NamedTensor {
  std::string name;
  std::vector<int64_t> shape;
  std::span<const float> values;  ///< row-major
};

/// Writes a new file of F32 tensors, durably.
Checksum write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);

}  // namespace shardlab::checkpoint
