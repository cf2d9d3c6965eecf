// The safetensors format: an 8-byte header length, a JSON header, then the tensors' bytes.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "io/mapped_file.h"

namespace shardlab {

struct StoredTensor {
  std::string dtype;  ///< as the file spells it, such as "BF16"
  std::vector<int64_t> shape;
  std::string_view bytes;  ///< inside `file`, and as many as the shape needs if the dtype is a float that we read
  MappedFile file;
  std::string file_name;

  [[nodiscard]] bool is_readable() const { return dtype == "F32" || dtype == "F16" || dtype == "BF16"; }
  /// Fills `out` from the elements first, first + stride, ...
  void read(int64_t first, int64_t stride, std::span<float> out) const;
};

using StoredTensors = std::map<std::string, StoredTensor>;

bool holds_safetensors(const std::filesystem::path& folder);

StoredTensors open_safetensors_file(const std::filesystem::path& path);

/// The tensors of the folder's one file, or of the files that its index lists. Refuses a damaged file or index.
StoredTensors open_safetensors(const std::filesystem::path& folder);

}  // namespace shardlab
