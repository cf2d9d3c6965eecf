#pragma once

#include <span>

#include "kernels/matrix.h"

namespace shardlab::kernels {

/// Rotary position embedding in Hugging Face's pairing: element i of a head turns with element i + head_dim / 2.
/// x is [rows, heads * head_dim]. `table` is fp32 [positions, head_dim], cosines then sines, and row r of x uses its
/// row positions[r]. The inverse rotation is the backward pass. y may be x.
void rotate(ConstMatrix x, ConstMatrix table, std::span<const std::int32_t> positions, bool inverse, Matrix y);

}  // namespace shardlab::kernels
