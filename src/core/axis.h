#pragma once

#include <array>
#include <cstdint>

namespace shardlab {

/// The four directions in which a job is spread over cards.
enum class Axis : std::uint8_t { tensor, context, data, pipeline };

/// How the axes map to card numbers: neighbouring cards differ along the first.
using AxisOrder = std::array<Axis, 4>;
inline constexpr AxisOrder kTensorFirst = {Axis::tensor, Axis::context, Axis::data, Axis::pipeline};

}  // namespace shardlab
