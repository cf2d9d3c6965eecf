// NumPy's .npy format, for arrays of integers.
#pragma once

#include <string>
#include <string_view>

#include "core/dtype.h"

namespace shardlab {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// A view of integers of one width and byte order. The defaults make plain bytes.
struct IntegerArray {
  std::string_view bytes;
  int64_t width = 1;
  bool is_signed = false;
  bool big_endian = false;

  [[nodiscard]] int64_t size() const { return std::ssize(bytes) / width; }
  /// An unsigned value past 2^63 comes back negative.
  [[nodiscard]] int64_t operator[](int64_t index) const;
};

/// The elements of a whole .npy file, row after row. Refuses other dtypes and a header that disagrees with the data.
IntegerArray parse_npy(std::string_view file, const std::string& file_name);

}  // namespace shardlab
