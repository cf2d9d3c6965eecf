// The exponential, and the activations built on it.
#pragma once

#include <numbers>

#include "kernels/elementwise.h"
#include "kernels/simd/vector.h"

namespace shardlab::kernels::SHARDLAB_ISA {

/// x * 2^n for a whole n, through overflow and gradual underflow.
inline Vec times_power_of_two(Vec x, Vec n) {
#ifdef __AVX512F__
  return _mm512_maskz_scalef_ps(kAllLanes, x, n);
#else
  const auto power = [](Ints exponent) { return bits_as<Vec>((bits_as<Words>(exponent) + 127U) << 23U); };
  const Ints whole = __builtin_convertvector(n, Ints);
  const Ints half = whole >> 1;
  return x * power(half) * power(whole - half);
#endif
}

/// 2^n (1 + fraction)
struct SplitExponential {
  Vec n;
  Vec fraction;
};

/// exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, where Taylor's series to r^7 is off by a tenth of an ulp.
inline SplitExponential split_exponential(Vec x) {
  constexpr float kRounder = 0x1.8p23F;     // adding it leaves no fraction
  constexpr float kLn2High = 0.693359375F;  // so short that n times it is exact
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  // The bounds give zero and infinity, and a NaN passes both.
  x = smaller(splat(89), larger(splat(-104), x));
  const Vec n = multiply_add(x, splat(std::numbers::log2e_v<float>), splat(kRounder)) - kRounder;
  const Vec r = multiply_add(n, splat(-kLn2Low), multiply_add(n, splat(-kLn2High), x));
  // In pairs of terms, which keeps the chain of dependent steps short.
  const Vec square = r * r;
  Vec tail = multiply_add(splat(1.0F / 5040), r, splat(1.0F / 720));
  tail = multiply_add(tail, square, multiply_add(splat(1.0F / 120), r, splat(1.0F / 24)));
  tail = multiply_add(tail, square, multiply_add(splat(1.0F / 6), r, splat(0.5F)));
  return {n, multiply_add(tail, square, r)};
}

inline Vec exponential(Vec x) {
  const SplitExponential parts = split_exponential(x);
  return times_power_of_two(parts.fraction + 1.0F, parts.n);
}

/// Works from exp(-2|x|) - 1 without forming the exponential, which would cancel near zero.
inline Vec hyperbolic_tangent(Vec x) {
  constexpr std::uint32_t kSign = 0x80000000U;
  const SplitExponential parts = split_exponential(2.0F * bits_as<Vec>(bits_as<Words>(x) | kSign));
  const Vec power = times_power_of_two(splat(1), parts.n);
  const Vec less_one = multiply_add(power, parts.fraction, power - 1.0F);
  const Words size = bits_as<Words>(less_one / (less_one + 2.0F)) & ~kSign;
  return bits_as<Vec>(size | (bits_as<Words>(x) & kSign));
}

struct ValueAndDerivative {
  Vec value;
  Vec derivative;
};

/// Works from exp(-|x|), so that neither tail overflows or cancels.
inline ValueAndDerivative sigmoid(Vec x) {
  const Vec decay = exponential(bits_as<Vec>(bits_as<Words>(x) | 0x80000000U));
  const Vec upper = 1.0F / (1.0F + decay);
  const Vec lower = decay * upper;
  return {x < 0.0F ? lower : upper, lower * upper};
}

inline ValueAndDerivative silu(Vec x) {
  const ValueAndDerivative gate = sigmoid(x);
  return {x * gate.value, multiply_add(x, gate.derivative, gate.value)};
}

/// x (1 + tanh(u)) / 2 = x sigmoid(2u), where u = sqrt(2 / pi) (x + 0.044715 x^3).
inline ValueAndDerivative gelu_tanh(Vec x) {
  constexpr double kTwiceRoot = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Vec linear = splat(static_cast<float>(kTwiceRoot));
  const Vec cubic = splat(static_cast<float>(kTwiceRoot * 0.044715));
  const Vec square = x * x;
  const ValueAndDerivative gate = sigmoid(x * multiply_add(cubic, square, linear));
  return {x * gate.value, multiply_add(x * gate.derivative, multiply_add(3.0F * cubic, square, linear), gate.value)};
}

/// x times the normal distribution function. That comes from erfc, as 1 + erf would cancel in the lower tail.
inline ValueAndDerivative gelu(Vec x) {
  constexpr auto kRootHalf = static_cast<float>(std::numbers::sqrt2 / 2);
  constexpr auto kPeakDensity = static_cast<float>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  Vec below{};
  for (int lane = 0; lane < kLanes; ++lane) below[lane] = 0.5F * __builtin_erfcf(-kRootHalf * x[lane]);
  return {x * below, multiply_add(x, kPeakDensity * exponential(-0.5F * x * x), below)};
}

/// Out of line, because `evaluate` is copied into every variant of the GEMM's epilogue.
[[gnu::flatten, gnu::noinline]] inline ValueAndDerivative evaluate_rare(Activation activation, Vec x) {
  return activation == Activation::gelu ? gelu(x) : sigmoid(x);
}

inline ValueAndDerivative evaluate(Activation activation, Vec x) {
  if (activation == Activation::none) return {x, splat(1)};
  if (activation == Activation::silu) return silu(x);
  if (activation == Activation::gelu_tanh) return gelu_tanh(x);
  return evaluate_rare(activation, x);
}

}  // namespace shardlab::kernels::SHARDLAB_ISA
