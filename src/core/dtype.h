#pragma once

#include <cstdint>
#include <string_view>

namespace shardlab {

using std::int64_t;

enum class DType : std::uint8_t { fp32, bf16, fp16, int32, uint8 };

constexpr int64_t element_bytes(DType dtype) {
  if (dtype == DType::uint8) return 1;
  return dtype == DType::bf16 || dtype == DType::fp16 ? 2 : 4;
}

constexpr std::string_view name_of(DType dtype) {
  switch (dtype) {
    case DType::fp32: return "fp32";
    case DType::bf16: return "bf16";
    case DType::fp16: return "fp16";
    case DType::int32: return "int32";
    case DType::uint8: return "uint8";
  }
  return {};
}

}  // namespace shardlab
