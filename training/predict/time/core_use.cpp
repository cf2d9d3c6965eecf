#include "training/predict/time/core_use.h"

#include "training/predict/time/op_cost.h"

namespace shardlab {

std::vector<CoreUse> core_use_by_stage(const Program& program, const Links& links) {
  OpCosts costs(program, links);
  std::vector<CoreUse> stages;
  for (const Stage& stage : program.stages) {
    CoreUse& use = stages.emplace_back();
    for_each_op(program, stage, [&](const Op& op, int64_t times) {
      if (op.stream != Stream::compute || involves_other_cards(op.kind)) return;
      const OpCost cost = costs.cost_of(op);
      (is_product(op.kind) || is_attention(op.kind) ? use.matrix_s : use.vector_s) +=
          static_cast<double>(times) * cost.work.seconds;
      use.hbm_bytes += static_cast<double>(times) * static_cast<double>(cost.hbm_bytes);
    });
  }
  return stages;
}

}  // namespace shardlab
