#include "scenario/planned_keys.h"

#include <boost/algorithm/string/predicate.hpp>

#include "core/errors.h"

namespace shardlab {

const std::vector<PlannedKey>& planned_keys() {
  static const std::vector<PlannedKey> keys = {
      {"model.experts", "mixture of experts", "0"},
      {"model.top_k", "mixture of experts", "0"},
      {"plan.framework", "a framework profile", "generic"},
      {"plan.shard_group", "hybrid sharding", ""},
      {"plan.tp", "tensor parallelism", "1"},
      {"plan.sp", "sequence parallelism", "false"},
      {"plan.overlap_tp", "tensor parallelism", "false"},
      {"plan.cp", "context parallelism", "1"},
      {"plan.cp_style", "context parallelism", "ring"},
      {"plan.ep", "expert parallelism", "1"},
      {"plan.pp", "pipeline parallelism", "1"},
      {"plan.vpp", "pipeline parallelism", "1"},
      {"plan.schedule", "pipeline parallelism", "1f1b"},
      {"plan.stage_layers", "pipeline parallelism", "[]"},
      {"plan.offload", "offload to the host", "[]"},
      {"checkpoint", "saving checkpoints", "{}"},
      {"faults", "fault injection", "[]"},
      {"recovery", "recovery from faults", "{}"},
      {"strategies", "comparing recovery strategies", "{}"},
  };
  return keys;
}

void refuse_planned_keys(const Settings& settings) {
  for (const PlannedKey& planned : planned_keys()) {
    const Setting* value = settings.find(planned.path);
    if (value == nullptr) continue;
    if (planned.neutral == "false" ? !value->flag() : boost::iequals(value->shown(), planned.neutral)) continue;
    value->reject(fmt::format("{} is not available in this version; remove {}{}", planned.feature, planned.path,
                              planned.neutral.empty() ? "" : " or set it to " + planned.neutral));
  }
}

}  // namespace shardlab
