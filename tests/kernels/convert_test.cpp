// The other tests read and write tensors through `convert`, so these work from the formats' definitions alone.
#include <bit>
#include <numeric>

#include "kernel_test_support.h"

namespace shardlab::kernels {
namespace {

using Codes = std::vector<std::uint16_t>;

int fraction_bits(DType dtype) { return dtype == DType::bf16 ? 7 : 10; }
int infinity_code(DType dtype) { return dtype == DType::bf16 ? 0x7f80 : 0x7c00; }

/// Of a positive code. That of infinity gives the next power of two, which is what rounding compares with.
double value_of(DType dtype, int code) {
  const int bits = fraction_bits(dtype);
  const int bias = dtype == DType::bf16 ? 127 : 15;
  const int exponent = code >> bits;
  const int significand = code % (1 << bits) + (exponent > 0 ? 1 << bits : 0);
  return std::ldexp(significand, std::max(exponent, 1) - bias - bits);
}

Matrix view_of(Codes& codes, DType dtype) {
  return {reinterpret_cast<std::byte*>(codes.data()), dtype, 1, std::ssize(codes)};
}

Codes narrow(const std::vector<float>& values, DType dtype) {
  Codes codes(values.size());
  convert(matrix_of(values.data(), 1, std::ssize(values)), view_of(codes, dtype));
  return codes;
}

std::vector<float> widen_every_code(DType dtype) {
  Codes codes(0x10000);
  std::iota(codes.begin(), codes.end(), 0);
  std::vector<float> values(codes.size());
  convert(view_of(codes, dtype), matrix_of(values.data(), 1, std::ssize(values)));
  return values;
}

using Convert = KernelTest;
INSTANTIATE_TEST_SUITE_P(, Convert,
                         testing::Combine(testing::ValuesIn(supported_isas()),
                                          testing::Values(DType::bf16, DType::fp16)),
                         name_of_case);

TEST_P(Convert, WidensEveryCodeExactly) {
  const std::vector<float> values = widen_every_code(dtype);
  for (int code = 0; code < 0x10000; ++code) {
    const int magnitude = code % 0x8000;
    ASSERT_EQ(std::signbit(values[code]), code >= 0x8000) << code;
    ASSERT_EQ(std::isnan(values[code]), magnitude > infinity_code(dtype)) << code;
    if (magnitude > infinity_code(dtype)) continue;
    ASSERT_EQ(std::abs(values[code]), magnitude == infinity_code(dtype) ? kInf : value_of(dtype, magnitude)) << code;
  }
}

TEST_P(Convert, RoundsToNearestEvenAtEveryBoundaryFromUnderflowToOverflow) {
  std::vector<float> values = {std::numeric_limits<float>::max(), static_cast<float>(kInf), 1e-45F};
  std::vector<int> expected = {infinity_code(dtype), infinity_code(dtype), 0};
  for (int code = 0; code < infinity_code(dtype); ++code) {
    const auto tie = static_cast<float>((value_of(dtype, code) + value_of(dtype, code + 1)) / 2);
    values.insert(values.end(), {static_cast<float>(value_of(dtype, code)), std::nextafter(tie, 0.0F), tie,
                                 std::nextafter(tie, static_cast<float>(kInf))});
    expected.insert(expected.end(), {code, code, code + code % 2, code + 1});
  }
  const Codes positive = narrow(values, dtype);
  for (float& value : values) value = -value;
  const Codes negative = narrow(values, dtype);
  for (std::size_t index = 0; index < values.size(); ++index) {
    ASSERT_EQ(positive[index], expected[index]) << -values[index];
    ASSERT_EQ(negative[index], expected[index] + 0x8000) << values[index];
  }
}

TEST_P(Convert, NansStayNansWithThePortablePathsBits) {
  std::vector<float> nans;
  for (const std::uint32_t bits : {0x7f800001U, 0x7fffffffU, 0xffffffffU, 0x7fc00000U, 0xffa12345U}) {
    nans.push_back(std::bit_cast<float>(bits));
  }
  const Codes codes = narrow(nans, dtype);
  const std::vector<float> wide = widen_every_code(dtype);
  for (const int code : codes) EXPECT_GT(code % 0x8000, infinity_code(dtype));
  select_isa(Isa::portable);
  EXPECT_EQ(codes, narrow(nans, dtype));
  EXPECT_TRUE(same_bits(matrix_of(wide.data(), 1, 0x10000), matrix_of(widen_every_code(dtype).data(), 1, 0x10000)));
}

TEST(ConvertIntegers, CopiesThemAndRefusesToMakeFloatsOfThem) {
  std::vector<std::int32_t> ids = {1, -2, 1 << 30, 0, 0, 0};
  const Matrix both = {reinterpret_cast<std::byte*>(ids.data()), DType::int32, 2, 3};
  convert(both.row_range(0, 1), both.row_range(1, 1));
  EXPECT_EQ(ids, (std::vector<std::int32_t>{1, -2, 1 << 30, 1, -2, 1 << 30}));
  Tensor floats(DType::fp32, 2, 3);
  EXPECT_THROW(convert(both, floats), std::logic_error);
}

}  // namespace
}  // namespace shardlab::kernels
