// DPO's reference is the model as it was loaded (Rafailov et al., 2023). It is copied after the model has been placed,
// so it is sharded in the same way. Under LoRA it reads the trained model's own frozen weights.
#include <map>

#include "scenario/plan_options.h"
#include "training/compile/passes.h"

namespace shardlab {
namespace {

/// Its result stands for its first input.
bool passes_through(const Op& op) {
  return op.kind == OpKind::dropout || op.kind == OpKind::drop_scores || op.is_in("lora_sum") ||
         (op.kind == OpKind::move && op.group != Group::self);
}

bool is_left_out(const Op& op) {
  return op.is_in("lora_input") || op.is_in("lora_a") || op.is_in("lora_b") || op.is_in("balance");
}

class ReferenceWriter {
 public:
  explicit ReferenceWriter(Draft& draft) : draft_(draft), shares_(shares_reference(draft.scenario)) {}

  void write() {
    for (const Unit& unit : draft_.units) {
      Unit& copy = draft_.reference_units.emplace_back(Unit{"reference " + unit.name, unit.role, unit.layers});
      for (const int index : unit.parameters) copy_parameter(draft_.program.parameters[index], copy);
      for (const Op& op : unit.forward) copy_op(op, copy);
    }
    draft_.reference_state = copies_.at(draft_.hidden_state);
  }

 private:
  void copy_parameter(Parameter parameter, Unit& unit) {
    TensorId& copy = copies_[parameter.weight] = parameter.weight;
    if (parameter.is_adapter || (shares_ && parameter.is_frozen)) return;
    parameter.weight = copy = draft_.add_like(parameter.weight, " of the reference");
    parameter.is_frozen = parameter.is_reference = true;
    unit.parameters.push_back(static_cast<int>(draft_.program.parameters.size()));
    draft_.program.parameters.push_back(std::move(parameter));
  }

  void copy_op(Op op, Unit& unit) {
    if (is_left_out(op)) return;
    if (passes_through(op)) {
      copies_[op.outputs[0]] = copy_of(op.inputs[0]);
      return;
    }
    for (TensorIds* list : {&op.inputs, &op.outputs}) {
      for (TensorId& id : *list) id = copy_of(id);
    }
    op.counts = copy_of(op.counts);
    op.module = "reference." + op.module;
    if (auto* attention = std::get_if<attr::Attention>(&op.attributes)) attention->dropout = {};
    if (op.kind == OpKind::compare_pairs) {
      op.kind = OpKind::move;
      op.outputs = {draft_.reference_scores = draft_.add_like(op.inputs[0], "")};
      draft_.between_reference_units.insert(draft_.reference_scores);
    }
    unit.forward.push_back(std::move(op));
  }

  TensorId copy_of(TensorId id) {
    if (id == kNoTensor) return id;
    const auto [known, is_new] = copies_.try_emplace(id);
    if (!is_new) return known->second;
    known->second = draft_.add_like(id, " of the reference");
    if (draft_.passes_between_units(id)) draft_.between_reference_units.insert(known->second);
    return known->second;
  }

  Draft& draft_;
  bool shares_;
  std::map<TensorId, TensorId> copies_;
};

}  // namespace

void add_reference(Draft& draft) {
  if (draft.scenario.train.has_reference()) ReferenceWriter(draft).write();
}

}  // namespace shardlab
