// Applies configs/rules/eager.yaml, whose heading describes the rules.
#include <algorithm>
#include <iterator>

#include "core/shipped.h"
#include "core/units.h"
#include "io/document.h"
#include "kernels/delta_rule.h"
#include "scenario/plan_options.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

struct EagerRule {
  enum class Per { op, weight, parameter, chunk };
  enum class Loop { no, own_rows, all_rows };

  std::vector<OpKind> kinds;
  Names modules;  ///< empty for any
  std::optional<bool> is_backward;
  RuleCount count;
  EagerWork work;
  float chunk_traffic = 0;
  Per per = Per::op;
  Loop loop = Loop::no;

  [[nodiscard]] bool covers(const Op& op) const {
    const bool goes_backward = op.phase == Phase::input_gradient || op.phase == Phase::weight_gradient;
    return std::ranges::count(kinds, op.kind) > 0 && is_backward.value_or(goes_backward) == goes_backward &&
           (modules.empty() || std::ranges::any_of(modules, [&](const std::string& name) { return op.is_in(name); }));
  }
};

EagerRule read_eager_rule(const Value& entry) {
  entry.allow_only({"op", "in", "pass", "when", "unless", "calls", "traffic", "chunk_traffic", "modules", "per", "loop",
                    "reads", "scatters"});
  Names kinds;
  for (const OpInfo& info : kOpTable) kinds.emplace_back(info.name);
  const auto figure = [&](const char* name, float if_absent) {
    return entry.find(name) == nullptr ? if_absent : static_cast<float>(entry.at(name).number(0, 100));
  };
  EagerRule rule{.count = read_rule_count(entry),
                 .work = {figure("calls", 1), figure("traffic", 1), figure("modules", 0), 0, figure("reads", 0)},
                 .chunk_traffic = figure("chunk_traffic", 0)};
  for (const Value& kind : one_or_many(entry.at("op"))) rule.kinds.push_back(static_cast<OpKind>(kind.choice(kinds)));
  if (const Value* modules = entry.find("in")) {
    for (const Value& module : one_or_many(*modules)) rule.modules.push_back(module.text());
  }
  if (const Value* scatters = entry.find("scatters")) rule.work.scatters = scatters->flag();
  if (const Value* pass = entry.find("pass")) rule.is_backward = pass->choice({"forward", "backward"}) == 1;
  if (const Value* per = entry.find("per"))
    rule.per = static_cast<EagerRule::Per>(per->choice({"op", "weight", "parameter", "chunk"}));
  if (const Value* loop = entry.find("loop"))
    rule.loop = static_cast<EagerRule::Loop>(loop->choice({"no", "own_rows", "all_rows"}));
  return rule;
}

const std::vector<EagerRule>& eager_rules(ModelCode code) {
  static const std::map<ModelCode, std::vector<EagerRule>> rules = [] {
    const ShippedFile file = *find_shipped("rules", "eager");
    const Value document = parse_document(file.text, std::string(file.path));
    std::map<ModelCode, std::vector<EagerRule>> read = {{ModelCode::direct, {}}};
    for (const auto& [each, name] : {std::pair{ModelCode::fused, "fused"}, {ModelCode::transformers, "transformers"}}) {
      std::ranges::transform(document.at(name).items(), std::back_inserter(read[each]), read_eager_rule);
    }
    return read;
  }();
  return rules.at(code);
}

float count_of(const Program& program, const Op& op, EagerRule::Per per) {
  if (per == EagerRule::Per::op) return 1;
  if (per == EagerRule::Per::chunk) return static_cast<float>(ceil_div(program.typical.seq, kernels::kDeltaChunk));
  if (per == EagerRule::Per::weight)
    return static_cast<float>(op.updates.empty() ? op.inputs.size() / 2 : op.updates.size());
  return static_cast<float>(program.buckets[op.get<attr::State>().bucket].parameters.size());
}

EagerWork work_under(const EagerRule& rule, const Program& program, const Op& op) {
  const auto experts = static_cast<float>(program.local_experts);
  const float times = count_of(program, op, rule.per) * (rule.loop == EagerRule::Loop::no ? 1 : experts);
  const float traffic = rule.work.traffic + rule.chunk_traffic * count_of(program, op, EagerRule::Per::chunk);
  return {rule.work.calls * times,        traffic * (rule.loop == EagerRule::Loop::all_rows ? experts : 1),
          rule.work.module_hooks * times, 0,
          rule.work.reads * times,        rule.work.scatters};
}

}  // namespace

void count_eager_work(Draft& draft) {
  const Scenario& scenario = draft.scenario;
  Program& program = draft.program;
  const bool loops = program.local_experts > 0 && loops_over_experts(scenario);
  std::vector<const EagerRule*> rules;
  for (const EagerRule& rule : eager_rules(scenario.framework.time.model_code)) {
    if (rule.count.value(scenario, draft.style.facts() | (loops ? looped_experts : 0U)) > 0) rules.push_back(&rule);
  }
  const float expert_parameters =
      scenario.framework.memory.stacks_experts ? 1 : static_cast<float>(program.local_experts);
  for (Block& block : program.blocks) {
    for (Op& op : block.ops) {
      if (op.eager.calls == 0) continue;  // a later piece of one kernel
      const auto rule = std::ranges::find_if(rules, [&](const EagerRule* each) { return each->covers(op); });
      if (rule != rules.end() && class_of(op.kind) != OpClass::bookkeeping) op.eager = work_under(**rule, program, op);
      op.eager.loops = loops && class_of(op.kind) == OpClass::linear && op.counts != kNoTensor;
      if (scenario.plan.zero < 3) op.eager.module_hooks = 0;
      if (scenario.plan.zero == 0 || scenario.framework.time.gradient_hook_ops == 0) continue;
      if (op.phase != Phase::weight_gradient || has_flag(op.kind, kNoValues) || op.is_in("data_parallel")) continue;
      op.eager.gradient_hooks = static_cast<float>(op.updates.size() - std::ranges::count(op.updates, kNoTensor)) *
                                (op.counts == kNoTensor ? 1 : expert_parameters);
    }
  }
}

}  // namespace shardlab
