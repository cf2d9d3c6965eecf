#include "program/verify.h"

#include <gmock/gmock.h>

#include "core/shipped.h"
#include "tests/support/jobs.h"
#include "training/compile/inspect.h"
#include "training/compile/miniature.h"
#include "training/compile/recipe.h"

namespace shardlab::testing {
namespace {

using ::testing::HasSubstr;

Op& first_op(Program& program, OpKind kind) {
  for (Block& block : program.blocks) {
    if (const auto op = std::ranges::find(block.ops, kind, &Op::kind); op != block.ops.end()) return *op;
  }
  throw std::runtime_error("the program has no such op");
}

std::string fault_after(const std::function<void(Program&)>& damage) {
  Program program = compile(tiny_job({"plan.pp=2", "plan.tp=2", "plan.sp=true", "model.tied=true"}));
  damage(program);
  try {
    verify(program);
  } catch (const std::logic_error& error) {
    return error.what();
  }
  return "";
}

TEST(Verify, HoldsAfterEveryPassOfEveryShippedScenario) {
  for (const std::string& name : shipped_names("scenarios")) {
    const Scenario scenario = load_scenario(name);
    for (const Scenario& each : {scenario, miniature_of(scenario)}) {
      EXPECT_NO_THROW(compile_verified(each, recipe_of(each))) << name;
    }
  }
}

TEST(Verify, NamesAnOpThatBreaksItsRowOfTheTable) {
  EXPECT_EQ(fault_after([](Program&) {}), "");
  EXPECT_THAT(fault_after([](Program& p) { first_op(p, OpKind::swiglu).inputs.pop_back(); }),
              HasSubstr("lacks its operand up"));
  EXPECT_THAT(fault_after([](Program& p) { first_op(p, OpKind::rope).inputs.push_back(0); }),
              HasSubstr("spare operands"));
  EXPECT_THAT(fault_after([](Program& p) { first_op(p, OpKind::norm).attributes = attr::Linear{}; }),
              HasSubstr("attributes of another kind"));
  EXPECT_THAT(fault_after([](Program& p) { first_op(p, OpKind::add).module.clear(); }), HasSubstr("no module"));
}

TEST(Verify, FindsShapesThatDisagree) {
  const auto widen_output = [](OpKind kind) {
    return fault_after([=](Program& p) { ++p.tensors[first_op(p, kind).outputs[0]].cols.factor; });
  };
  EXPECT_THAT(widen_output(OpKind::swiglu), HasSubstr("the operand y has the wrong shape"));
  EXPECT_THAT(widen_output(OpKind::linear), HasSubstr("shapes of a GEMM"));
  EXPECT_THAT(widen_output(OpKind::reduce_scatter), HasSubstr("what its group sends"));
}

TEST(Verify, FindsAUseAfterAFreeAndALeak) {
  const auto free_early = [](Program& p) {
    first_op(p, OpKind::swiglu).frees.push_back(first_op(p, OpKind::swiglu).inputs[0]);
  };
  EXPECT_THAT(fault_after(free_early), HasSubstr("gate is used while it is not allocated"));
  EXPECT_THAT(fault_after([](Program& p) { first_op(p, OpKind::swiglu_backward).frees.clear(); }),
              HasSubstr("is allocated twice"));
}

TEST(Verify, FindsStagesThatDoNotMatch) {
  EXPECT_THAT(fault_after([](Program& p) { first_op(p, OpKind::send).inverse = true; }),
              HasSubstr("stage 1 does not receive what stage 0 sends"));
  const auto skip_reduction = [](Program& p) {
    std::erase_if(p.stages[1].step, [](const Action& action) { return action.kind == ActionKind::reduce; });
  };
  EXPECT_THAT(fault_after(skip_reduction), HasSubstr("different collectives in the embedding group"));
}

}  // namespace
}  // namespace shardlab::testing
