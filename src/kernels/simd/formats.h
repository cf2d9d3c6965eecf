// Loads and stores of every dtype. Narrowing rounds to nearest even, keeps subnormals, overflows to infinity and makes
// a NaN quiet, to the same bits on every instruction set.
#pragma once

#include <tuple>

#include "kernels/simd/vector.h"

namespace shardlab::kernels::SHARDLAB_ISA {

inline Words zero_extend(Shorts x) {
#if defined(__AVX512F__)
  return bits_as<Words>(_mm512_maskz_cvtepu16_epi32(kAllLanes, bits_as<__m256i>(x)));
#elif defined(__AVX2__)
  return bits_as<Words>(_mm256_cvtepu16_epi32(bits_as<__m128i>(x)));
#elif defined(SHARDLAB_NEON)
  return vmovl_u16(x);
#else
  return __builtin_convertvector(x, Words);
#endif
}

inline Vec from_bf16(Shorts x) { return bits_as<Vec>(zero_extend(x) << 16U); }

inline Shorts to_bf16(Vec x) {
#ifdef __AVX512BF16__
  // The instruction flushes subnormals, so it serves only vectors without one.
  constexpr int kSubnormalClass = 0x20;
  if (_mm512_fpclass_ps_mask(x, kSubnormalClass) == 0) [[likely]] {
    Shorts narrow;
    asm("vcvtneps2bf16 %1, %0" : "=v"(narrow) : "v"(x));  // Clang 16 crashes on the intrinsic's bf16 vector
    return narrow;
  }
#endif
  const auto bits = bits_as<Words>(x);
  const Words rounded = bits + 0x7fffU + ((bits >> 16U) & 1U);
  const Ints is_nan = bits_as<Ints>(bits & 0x7fffffffU) > 0x7f800000;
  return __builtin_convertvector((is_nan ? bits | 0x400000U : rounded) >> 16U, Shorts);
}

#if defined(__AVX512F__)
inline Vec from_fp16(Shorts x) { return _mm512_maskz_cvtph_ps(kAllLanes, bits_as<__m256i>(x)); }
inline Shorts to_fp16(Vec x) { return bits_as<Shorts>(_mm512_maskz_cvtps_ph(kAllLanes, x, _MM_FROUND_TO_NEAREST_INT)); }
#elif defined(__AVX2__)
inline Vec from_fp16(Shorts x) { return _mm256_cvtph_ps(bits_as<__m128i>(x)); }
inline Shorts to_fp16(Vec x) { return bits_as<Shorts>(_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
#elif defined(SHARDLAB_NEON)
inline Vec from_fp16(Shorts x) { return vcvt_f32_f16(vreinterpret_f16_u16(x)); }
inline Shorts to_fp16(Vec x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }
#else
inline constexpr std::uint32_t kExponentBiasGap = (127U - 15U) << 23U;

inline Vec from_fp16(Shorts x) {
  const Words bits = zero_extend(x);
  const Words magnitude = bits & 0x7fffU;
  const auto subnormal = bits_as<Words>(__builtin_convertvector(bits_as<Ints>(magnitude), Vec) * 0x1p-24F);
  Words wide = magnitude < 0x400U ? subnormal : (magnitude << 13U) + kExponentBiasGap;
  wide = magnitude >= 0x7c00U ? wide | 0x7f800000U : wide;
  wide = magnitude > 0x7c00U ? wide | 0x400000U : wide;
  return bits_as<Vec>(wide | ((bits & 0x8000U) << 16U));
}

inline Shorts to_fp16(Vec x) {
  const auto bits = bits_as<Words>(x);
  const Words magnitude = bits & 0x7fffffffU;
  const auto size = bits_as<Vec>(magnitude);
  // Floats just above 0.5 are 2^-24 apart, as fp16's subnormals are, so the addition does the rounding.
  const Words subnormal = bits_as<Words>(size + 0.5F) - bits_as<Words>(splat(0.5F));
  const Words normal = (magnitude - kExponentBiasGap + 0xfffU + ((magnitude >> 13U) & 1U)) >> 13U;
  Words narrow = size < 0x1p-14F ? subnormal : normal;
  narrow = size >= 0x1p16F ? Words{} + 0x7c00U : narrow;
  narrow = magnitude > 0x7f800000U ? ((magnitude >> 13U) & 0x3ffU) | 0x7e00U : narrow;
  return __builtin_convertvector(narrow | ((bits >> 16U) & 0x8000U), Shorts);
}
#endif

/// The first `bytes` of a vector, an even number; the rest are zero. No other memory is touched.
template <typename Vector>
Vector read_first(const std::byte* address, int64_t bytes) {
  if (bytes == sizeof(Vector)) return read<Vector>(address);
#ifdef __AVX512F__
  const std::uint32_t mask = (1U << static_cast<unsigned>(bytes / 2)) - 1;
  if constexpr (sizeof(Vector) == kVectorBytes) {
    return bits_as<Vector>(_mm512_maskz_loadu_epi16(mask, address));
  } else {
    return bits_as<Vector>(_mm256_maskz_loadu_epi16(static_cast<__mmask16>(mask), address));
  }
#else
  Vector value{};
  std::memcpy(&value, address, static_cast<std::size_t>(bytes));
  return value;
#endif
}

template <typename Vector>
void write_first(std::byte* address, int64_t bytes, Vector value) {
  if (bytes == sizeof(Vector)) return write(address, value);
#ifdef __AVX512F__
  const std::uint32_t mask = (1U << static_cast<unsigned>(bytes / 2)) - 1;
  if constexpr (sizeof(Vector) == kVectorBytes) {
    _mm512_mask_storeu_epi16(address, mask, bits_as<__m512i>(value));
  } else {
    _mm256_mask_storeu_epi16(address, static_cast<__mmask16>(mask), bits_as<__m256i>(value));
  }
#else
  const Vector copy = value;
  std::memcpy(address, &copy, static_cast<std::size_t>(bytes));
#endif
}

/// `count` elements of a row, from `col` on, and then zeros.
template <typename Byte>
Vec load(const BasicMatrix<Byte>& x, int64_t row, int64_t col, int64_t count) {
  const int64_t index = row * x.stride + col;
  if (x.dtype == DType::fp32) return read_first<Vec>(x.data + 4 * index, 4 * count);
  const auto narrow = read_first<Shorts>(x.data + 2 * index, 2 * count);
  return x.dtype == DType::bf16 ? from_bf16(narrow) : from_fp16(narrow);
}

inline void store(const Matrix& y, int64_t row, int64_t col, int64_t count, Vec value) {
  const int64_t index = row * y.stride + col;
  if (y.dtype == DType::fp32) return write_first(y.data + 4 * index, 4 * count, value);
  write_first(y.data + 2 * index, 2 * count, y.dtype == DType::bf16 ? to_bf16(value) : to_fp16(value));
}

/// Runs `body`, which uses the tied matrices. If they are all bf16 or all fp32, it runs a copy in which the compiler
/// knows so and has dropped the branches of `load` and `store`. The calling kernel must be flattened.
template <typename... Matrices, typename Body>
void with_fixed_dtype(std::tuple<Matrices&...> matrices, Body body) {
  const auto fix = [&](DType dtype) {
    const auto agree = [&](const auto&... x) { return ((x.dtype == dtype || !x.present()) && ...); };
    if (!std::apply(agree, matrices)) return false;
    std::apply([&](auto&... x) { ((x.dtype = dtype), ...); }, matrices);
    body();
    return true;
  };
  if (!fix(DType::bf16) && !fix(DType::fp32)) body();
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
