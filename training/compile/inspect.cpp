#include "training/compile/inspect.h"

#include "core/errors.h"
#include "program/print.h"
#include "program/verify.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

/// Until `recompute` makes blocks of them, the units hold their own ops.
std::vector<Block> blocks_of(const Draft& draft) {
  if (!draft.head().passes.empty()) return draft.program.blocks;
  std::vector<Block> blocks;
  for (const Unit& unit : draft.units) {
    blocks.insert(blocks.end(), {{unit.name + " forward", unit.forward},
                                 {unit.name + " backward", unit.backward},
                                 {unit.name + " weight gradients", unit.weight_gradient}});
  }
  std::erase_if(blocks, [](const Block& block) { return block.ops.empty(); });
  return blocks;
}

void verify_definitions(const Draft& draft, const Unit& unit) {
  std::set<TensorId> defined;
  for (const Ops* ops : {&unit.forward, &unit.backward, &unit.weight_gradient}) {
    for (const Op& op : *ops) {
      for_each_use(op, [&](TensorId id) {
        const Tensor& tensor = draft.program.tensors[id];
        ensure(!tensor.per_micro_batch || draft.passes_between_units(id) || defined.contains(id),
               "{} in the {} reads {} before anything writes it", name_of(op.kind), unit.name, tensor.name);
      });
      defined.insert(op.outputs.begin(), op.outputs.end());
    }
  }
}

void verify_draft(std::string_view pass, const Draft& draft) {
  try {
    for (const Block& block : blocks_of(draft)) verify_ops(draft.program, block.ops);
    for (const Unit& unit : draft.units) verify_definitions(draft, unit);
    if (!draft.program.stages.empty()) verify(draft.program);
  } catch (const std::logic_error& error) {
    fail("after {}: {}", pass, error.what());
  }
}

}  // namespace

Program compile_verified(const Scenario& scenario, const Recipe& recipe) {
  return compile(scenario, recipe, verify_draft);
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  names.reserve(kPasses.size());
  for (const Pass& pass : kPasses) names.emplace_back(pass.name);
  return names;
}

std::string print_after(const Scenario& scenario, const Recipe& recipe, std::string_view pass, std::string_view block) {
  std::string text;
  compile(scenario, recipe, [&](std::string_view done, const Draft& draft) {
    verify_draft(done, draft);
    if (done != pass) return;
    int index = 0;
    for (const Block& each : blocks_of(draft)) {
      if (each.name.find(block) != std::string::npos) {
        text += fmt::format("block {}: {}\n{}", index, each.name, print(draft.program, each.ops));
      }
      ++index;
    }
    if (block.empty()) text += print_schedule(draft.program);
  });
  return text;
}

}  // namespace shardlab
