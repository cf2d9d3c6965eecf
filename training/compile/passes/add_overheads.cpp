// Applies the rules for what a framework saves and rereads in a forward pass. These ops take time and memory and change
// no value. Their outputs are saved for the backward pass, apart from those that are owned as buffers.
#include <algorithm>
#include <span>
#include <utility>

#include "scenario/plan_options.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

class OverheadWriter {
 public:
  OverheadWriter(Draft& draft, Unit& unit, bool saves) : draft_(draft), unit_(unit), saves_(saves) {
    const bool trains = std::ranges::any_of(unit.parameters, [&](int index) {
      const Parameter& parameter = draft.program.parameters[index];
      return !parameter.is_frozen && !parameter.is_adapter;
    });
    facts_ = draft.style.facts() | (trains ? trains_in_full : 0U) | (saves ? 0U : in_reference) |
             (loops_over_experts(draft.scenario) ? looped_experts : 0U);
  }

  void write() {
    for (const Op& op : std::exchange(unit_.forward, {})) {
      if (op.kind == OpKind::linear) save_autocast_copies(op);
      apply_rules(op, false);
      unit_.forward.push_back(op);
      apply_rules(op, true);
    }
  }

 private:
  /// A copy of an input is made before the op, so that going backward the input has a gradient by then.
  void apply_rules(const Op& op, bool is_after) {
    for (const KeepRules* rules : {&standard_keep_rules(), &draft_.scenario.framework.keeps}) {
      for (const ActivationRule& rule : rules->activations) {
        if (rule.op != op.kind || is_after != (rule.is_output || rule.forms[0] == KeptAs::itself)) continue;
        if (!saves_ && !rule.is_temporary) continue;
        const auto is_in = [&](const std::string& module) { return op.is_in(module); };
        if (rule.modules.empty() || std::ranges::any_of(rule.modules, is_in)) apply(rule, op);
      }
    }
  }

  /// The temporaries of a rule are all live at once, so one op makes them.
  void apply(const ActivationRule& rule, const Op& op) {
    const TensorIds& operands = rule.is_output ? op.outputs : op.inputs;
    if (rule.operand >= operands.size() || operands[rule.operand] == kNoTensor) return;
    const TensorId x = operands[rule.operand];
    TensorIds kept;
    for (int left = rule.count.value(draft_.scenario, facts_); left > 0; --left) {
      for (const KeptAs form : rule.forms) keep(op, x, form, kept);
      if (kept.empty() || (rule.is_temporary && left > 1)) continue;
      for (const TensorId id : kept) draft_.tensor(id).owner = rule.is_temporary ? Owner::buffers : Owner::activations;
      append(op, {OpKind::overhead, {x}, std::exchange(kept, {})});
    }
  }

  void keep(const Op& op, TensorId x, KeptAs form, TensorIds& kept) {
    const auto add = [&](const char* suffix) -> Tensor& {
      Tensor& made = draft_.tensor(kept.emplace_back(draft_.add_like(x, suffix)));
      made.per_micro_batch = true;
      return made;
    };
    switch (form) {
      case KeptAs::copy: add(" copy"); break;
      case KeptAs::dropped: add(" dropped"); break;
      case KeptAs::fp32: add(" in fp32").dtype = DType::fp32; break;
      case KeptAs::mask: add(" dropout mask").dtype = DType::uint8; break;
      case KeptAs::rewritten: append(op, {OpKind::overhead, {}, {}, {x}}); break;
      case KeptAs::itself: append(op, {OpKind::wait, {x}}); break;
      case KeptAs::repeated_heads: {
        // Only the heads that the repetition adds, since the layer saves the others anyway.
        const TensorId queries = op.kind == OpKind::head_mix ? op.outputs[0] : op.inputs[0];
        const int64_t added = draft_.tensor(queries).cols.factor - draft_.tensor(x).cols.factor;
        if (added > 0) add(" repeated").cols = {added};
      }
    }
  }

  /// A norm with an fp32 gain gives fp32, and autocast then makes a copy for each weight that reads it.
  void save_autocast_copies(const Op& op) {
    if (!draft_.style.autocast || (facts_ & trains_in_full) == 0 || !unit_.per_layer() || op.counts != kNoTensor)
      return;
    const TensorId x = op.inputs[0];
    const bool is_first_reader = read_by_linears_.insert(x).second;
    for (std::size_t weight = is_first_reader ? 1 : 0; weight < op.inputs.size() / 2; ++weight) {
      append(op, {OpKind::overhead, {x}, {draft_.add_like(x, " copy")}});
    }
  }

  void append(const Op& origin, Op op) { unit_.forward.push_back(beside(origin, std::move(op))); }

  Draft& draft_;
  Unit& unit_;
  bool saves_;  ///< for a backward pass
  unsigned facts_ = 0;
  std::set<TensorId> read_by_linears_;
};

}  // namespace

void add_overheads(Draft& draft) {
  const std::size_t first_added = draft.program.tensors.size();
  for (Unit& unit : draft.units) OverheadWriter(draft, unit, true).write();
  for (Unit& unit : draft.reference_units) OverheadWriter(draft, unit, false).write();
  for (Tensor& added : std::span(draft.program.tensors).subspan(first_added)) added.is_unchecked = true;
}

}  // namespace shardlab
