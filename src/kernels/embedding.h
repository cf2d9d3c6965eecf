#pragma once

#include <span>

#include "kernels/matrix.h"

namespace shardlab::kernels {

/// Row r of y is row ids[r] - first_id of the table, or zeros where the table has no such row.
void gather_rows(ConstMatrix table, std::span<const std::int32_t> ids, int64_t first_id, Matrix y);

/// The backward pass: adds each row of dy to its row of the table. Rows of one id are summed in fp32 first.
void scatter_add_rows(ConstMatrix dy, std::span<const std::int32_t> ids, int64_t first_id, Matrix table);

}  // namespace shardlab::kernels
