// The headers of this folder are one source that is compiled once for each instruction set, into the namespace
// SHARDLAB_ISA. They use the vector extensions of GCC and Clang, and intrinsics for operations that those lack.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(SHARDLAB_NEON)
#include <arm_neon.h>
#endif

#include "kernels/matrix.h"

#ifndef SHARDLAB_ISA
#define SHARDLAB_ISA portable
#endif

namespace shardlab::kernels::SHARDLAB_ISA {

#if defined(__AVX512F__)
inline constexpr int64_t kLanes = 16;
/// GCC 12 warns of the undefined operand inside many unmasked intrinsics, so their masked forms are used.
inline constexpr __mmask16 kAllLanes = 0xffff;
#elif defined(__AVX2__)
inline constexpr int64_t kLanes = 8;
#else
inline constexpr int64_t kLanes = 4;
#endif

#if defined(__AVX512F__) || defined(SHARDLAB_NEON)
inline constexpr int64_t kVectorRegisters = 32;
#else
inline constexpr int64_t kVectorRegisters = 16;
#endif

inline constexpr int64_t kVectorBytes = 4 * kLanes;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

using Vec [[gnu::vector_size(kVectorBytes)]] = float;
using Ints [[gnu::vector_size(kVectorBytes)]] = std::int32_t;
using Words [[gnu::vector_size(kVectorBytes)]] = std::uint32_t;
using Shorts [[gnu::vector_size(kVectorBytes / 2)]] = std::uint16_t;
using HalfVec [[gnu::vector_size(kVectorBytes / 2)]] = float;
using Doubles [[gnu::vector_size(kVectorBytes)]] = double;

template <typename To, typename From>
To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

template <typename Value = Vec>
Value read(const void* address) {
  Value value;
  std::memcpy(&value, address, sizeof(value));
  return value;
}

template <typename Value>
void write(void* address, Value value) {
  std::memcpy(address, &value, sizeof(value));
}

/// Subtracting zero keeps the sign of a zero, and compiles to nothing.
inline Vec splat(float value) { return value - Vec{}; }

inline Ints lane_numbers() {
  return []<int... Lane>(std::integer_sequence<int, Lane...>) {
    return Ints{Lane...};
  }(std::make_integer_sequence<int, kLanes>{});
}

/// `value` in the first `count` lanes and `rest` in the others.
inline Vec keep_first(int64_t count, Vec value, float rest = 0) {
  if (count == kLanes) return value;
  return lane_numbers() < static_cast<std::int32_t>(count) ? value : splat(rest);
}

// multiply_add is a * b + c, with one rounding where the CPU can. larger and smaller give b if either is NaN.
#if defined(__AVX512F__)
inline Vec multiply_add(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
inline Vec square_root(Vec x) { return _mm512_maskz_sqrt_ps(kAllLanes, x); }
inline Vec larger(Vec a, Vec b) { return _mm512_maskz_max_ps(kAllLanes, a, b); }
inline Vec smaller(Vec a, Vec b) { return _mm512_maskz_min_ps(kAllLanes, a, b); }
inline Doubles to_doubles(HalfVec x) { return _mm512_maskz_cvtps_pd(0xff, x); }
#elif defined(__AVX2__)
inline Vec multiply_add(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
inline Vec square_root(Vec x) { return _mm256_sqrt_ps(x); }
inline Vec larger(Vec a, Vec b) { return _mm256_max_ps(a, b); }
inline Vec smaller(Vec a, Vec b) { return _mm256_min_ps(a, b); }
inline Doubles to_doubles(HalfVec x) { return _mm256_cvtps_pd(x); }
#elif defined(SHARDLAB_NEON)
inline Vec multiply_add(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
inline Vec square_root(Vec x) { return vsqrtq_f32(x); }
// NEON's own maximum and minimum treat NaN otherwise.
inline Vec larger(Vec a, Vec b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
inline Vec smaller(Vec a, Vec b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
inline Doubles to_doubles(HalfVec x) { return vcvt_f64_f32(x); }
#else
inline Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec square_root(Vec x) {
  return Vec{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
}
inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }
inline Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
inline Doubles to_doubles(HalfVec x) { return __builtin_convertvector(x, Doubles); }
#endif

/// Lane i of the result is lane Pick(i) of a followed by b.
template <auto Pick>
Vec shuffle(Vec a, Vec b) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
    return __builtin_shufflevector(a, b, Pick(Lane)...);
  }(std::make_integer_sequence<int, kLanes>{});
}

template <int Distance>
constexpr int partner_lane(int lane) {
  return lane ^ Distance;
}

template <int Distance = kLanes / 2, typename Combine>
float fold_lanes(Vec x, Combine combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return fold_lanes<Distance / 2>(combine(x, shuffle<partner_lane<Distance>>(x, x)), combine);
  }
}

inline float sum_lanes(Vec x) {
  return fold_lanes(x, [](Vec a, Vec b) { return a + b; });
}

/// A sum of many terms, which in fp32 would lose the small ones.
class DoubleSum {
 public:
  void add(Vec x) {
    low_ += half<0>(x);
    high_ += half<1>(x);
  }

  void add_square(Vec x) {
    low_ += half<0>(x) * half<0>(x);
    high_ += half<1>(x) * half<1>(x);
  }

  [[nodiscard]] double total() const {
    const Doubles both = low_ + high_;
    double sum = 0;
    for (int lane = 0; lane < kLanes / 2; ++lane) sum += both[lane];
    return sum;
  }

 private:
  template <int Which>
  static Doubles half(Vec x) {
    const HalfVec part = [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return __builtin_shufflevector(x, x, (Which * kLanes / 2 + Lane)...);
    }(std::make_integer_sequence<int, kLanes / 2>{});
    return to_doubles(part);
  }

  Doubles low_{};
  Doubles high_{};
};

/// Calls body(first, count) for each vector of a row. The last, short one runs the same arithmetic as the others, so an
/// element's result does not depend on where it lies.
template <typename Body>
void for_each_vector(int64_t length, Body body) {
  int64_t first = 0;
  for (; first + kLanes <= length; first += kLanes) body(first, kLanes);
  if (first < length) body(first, length - first);
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
