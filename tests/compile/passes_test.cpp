// Each pass by the text of a few ops before and after it.
#include <gmock/gmock.h>

#include <boost/algorithm/string.hpp>

#include "tests/support/jobs.h"
#include "training/compile/inspect.h"
#include "training/compile/passes.h"

namespace shardlab::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// The lines of a block whose module holds `module`, without that column.
std::string ops_after(const char* pass, const Scenario& job, const Recipe& recipe, const char* block,
                      const char* module) {
  std::vector<std::string> lines;
  boost::split(lines, print_after(job, recipe, pass, block), boost::is_any_of("\n"));
  std::string text = "\n";
  for (const std::string& line : lines) {
    if (!line.starts_with("  ")) continue;
    const std::size_t end = line.find(' ', 2);
    if (line.substr(0, end).find(module) != std::string::npos) text += boost::trim_copy(line.substr(end)) + "\n";
  }
  return text;
}

std::string ops_after(const char* pass, const Settings& settings, const char* block, const char* module) {
  const Scenario job = tiny_job(settings);
  return ops_after(pass, job, recipe_of(job), block, module);
}

/// Runs one pass on a model that `change` has rewritten by hand.
void run_on_changed_layer(const Settings& settings, void (*pass)(Draft&), const std::function<void(Ops&)>& change) {
  const Scenario job = tiny_job(settings);
  const Recipe recipe = recipe_of(job);
  Draft draft(job, recipe);
  write_model(draft);
  change(draft.units[1].forward);
  pass(draft);
}

TEST(Fuse, MakesSwigluOfSiluAndItsMultiply) {
  EXPECT_EQ(ops_after("skip_prompts", {}, "layer forward", ".act"), R"(
gate_activated: fp32[seq, 44] = activation(gate) {silu}
gated: fp32[seq, 44] = multiply(gate_activated, up)
)");
  EXPECT_EQ(ops_after("fuse", {}, "layer forward", ".act"), R"(
gated: fp32[seq, 44] = swiglu(gate, up)
)");
}

TEST(Fuse, LeavesAnyOtherGateAsItIs) {
  const Scenario job = tiny_job();
  Recipe recipe = recipe_of(job);
  std::get<Mlp>(recipe.model.layers.kinds[0].feed_forward).activation = kernels::Activation::gelu_tanh;
  EXPECT_EQ(ops_after("fuse", job, recipe, "layer forward", ".act"), R"(
gate_activated: fp32[seq, 44] = activation(gate) {gelu}
gated: fp32[seq, 44] = multiply(gate_activated, up)
)");
}

TEST(Fuse, KeepsAResultThatAnotherOpReads) {
  const Scenario job = tiny_job();
  const Recipe recipe = recipe_of(job);
  Draft draft(job, recipe);
  write_model(draft);
  Ops& ops = draft.units[1].forward;
  const TensorId activated = std::ranges::find(ops, OpKind::activation, &Op::kind)->outputs[0];
  ops.insert(ops.end() - 1, {OpKind::wait, {activated}});
  fuse(draft);
  EXPECT_EQ(std::ranges::count(ops, OpKind::swiglu, &Op::kind), 0);
}

void drop_value_mix(Ops& ops) { ops.erase(std::ranges::find(ops, OpKind::head_mix, &Op::kind)); }

TEST(Fuse, FailsOnAnAttentionThatFlashDoesNotCompute) {
  EXPECT_THAT([] { run_on_changed_layer({}, fuse, drop_value_mix); },
              ThrowsMessage<std::logic_error>(HasSubstr("no flash kernel")));
}

TEST(PlaceContext, FailsOnAMixerThatItDoesNotKnow) {
  const Settings ulysses = {"plan.cp=2", "plan.cp_style=ulysses"};
  EXPECT_THAT([&] { run_on_changed_layer(ulysses, place_context, drop_value_mix); },
              ThrowsMessage<std::logic_error>(HasSubstr("mix no values")));
  const auto drop_attention = [](Ops& ops) { std::erase_if(ops, [](const Op& op) { return op.is_in("core"); }); };
  EXPECT_THAT([&] { run_on_changed_layer({"plan.cp=2"}, place_context, drop_attention); },
              ThrowsMessage<std::logic_error>(HasSubstr("no placement over context ranks")));
}

TEST(PlaceTensors, SplitsTheTokensOfARowParallelSumUnderSequenceParallelism) {
  const Settings plan = {"plan.tp=2", "plan.sp=true"};
  EXPECT_EQ(ops_after("write_model", plan, "layer forward", ".down"), R"(
down: fp32[seq, 24] = linear(gated, down.weight)
down': fp32[seq, 24] = all_reduce(down) {tensor group}
)");
  EXPECT_EQ(ops_after("place_tensors", plan, "layer forward", ".down"), R"(
down: fp32[seq, 24] = linear(gated, down.weight)
down': fp32[seq/2, 24] = reduce_scatter(down) {tensor group}
)");
}

TEST(Differentiate, GivesAFrozenWeightNoGradient) {
  EXPECT_EQ(ops_after("differentiate", {}, "layer backward", ".down"), R"(
gated_gradient: fp32[seq, 44] = linear_input_gradient(layer_output_gradient, down.weight)
linear_weight_gradient(gated, layer_output_gradient) into down.weight_gradient
)");
  EXPECT_EQ(ops_after("differentiate", {"train.freeze=layers"}, "layer backward", ".down"), R"(
gated_gradient: fp32[seq, 44] = linear_input_gradient(layer_output_gradient, down.weight)
)");
}

TEST(AddOverheads, AppliesTheRulesThatAProfilesKeysTurnOn) {
  EXPECT_EQ(ops_after("add_overheads", {"profile.memory.fused_swiglu=false"}, "layer forward", ".act"), R"(
gated: fp32[seq, 44] = swiglu(gate, up)
gated_copy: fp32[seq, 44] = overhead(gated)
)");
}

TEST(Recompute, SelectiveRepeatsTheCoreUpToItsResult) {
  const std::string core =
      ops_after("recompute", {"plan.recompute=selective", "plan.flash=false"}, "layer backward", ".core");
  EXPECT_THAT(core, ::testing::StartsWith(R"(
attention_scores: fp32[4*seq, seq] = head_scores(q_rotated, k_rotated) {head_dim 6}
attention_probabilities: fp32[4*seq, seq] = softmax(attention_scores) {head_dim 6}
v_gradient: fp32[seq, 12] = head_mix_transposed()"));
}

}  // namespace
}  // namespace shardlab::testing
