// The rules are those of hparams/parser.py in LLaMA-Factory.
#include "scenario/rules/trainer_launch.h"

#include <fmt/core.h>

namespace shardlab {

std::optional<std::string> trainer_launch_fault(const Scenario& scenario, bool leaves_ddp) {
  const bool under_deepspeed = leaves_ddp && !scenario.framework.memory.fp32_shards;
  const auto is_on = [&](const char* option) { return scenario.switches.contains(option); };
  const bool is_zero3 = under_deepspeed && scenario.plan.zero == 3;
  const bool is_spread = scenario.cluster.cards > 1;
  for (const auto& [option, conflicts, what] : {std::tuple{"use_galore", under_deepspeed, "DeepSpeed"},
                                                {"use_apollo", under_deepspeed, "DeepSpeed"},
                                                {"galore_layerwise", is_spread && is_on("use_galore"), "several cards"},
                                                {"apollo_layerwise", is_spread && is_on("use_apollo"), "several cards"},
                                                {"use_badam", is_spread && !is_zero3, "a stage below ZeRO-3"},
                                                {"use_unsloth", is_zero3, "ZeRO-3"},
                                                {"pissa_init", is_zero3 && scenario.train.lora, "ZeRO-3"},
                                                {"predict_with_generate", is_zero3, "ZeRO-3"}}) {
    if (conflicts && is_on(option)) return fmt::format("{} with {}", option, what);
  }
  return std::nullopt;
}

}  // namespace shardlab
