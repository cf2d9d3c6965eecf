#pragma once

#include "training/predict/links.h"

namespace shardlab {

/// What the kernels of a stage's card do in an applied step.
struct CoreUse {
  double matrix_s = 0;  ///< in GEMMs and attention
  double vector_s = 0;
  double hbm_bytes = 0;  ///< read and written, each operand once
};

std::vector<CoreUse> core_use_by_stage(const Program& program, const Links& links);

}  // namespace shardlab
