// fp8 GEMMs, as in Transformer Engine. An input is cast once, and that copy is what the backward pass keeps. An
// output's gradient is cast once for both of its GEMMs. Results are in the model's dtype.
#include <algorithm>
#include <map>
#include <utility>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

class Fp8Writer {
 public:
  /// A reference unit reads the history of the trained one, and adds nothing to it.
  Fp8Writer(Draft& draft, Unit& unit, const Unit& trained)
      : draft_(draft), unit_(unit), fp8_(draft.scenario.precision.fp8), is_reference_(&unit != &trained) {
    for (const Op& op : unit.forward) {
      for (std::size_t i = 1; is_projection(op) && i < op.inputs.size(); i += 2) {
        Parameter& weight = *draft.parameter_of(op.inputs[i]);
        weight.is_fp8 = true;
        names_.insert(weight.name);
      }
    }
    if (fp8_.scaling != Fp8Scaling::delayed) return;
    if (!is_reference_) add_history();
    history_ = draft.program.parameters[trained.parameters.back()];
  }

  void write() {
    for (Ops* ops : unit_.op_lists()) {
      for (const Op& op : *ops) {
        if (!is_projection(op)) read_wide_.insert(op.inputs.begin(), op.inputs.end());
      }
    }
    for (Ops* ops : unit_.op_lists()) {
      for (Op& op : std::exchange(*ops, {})) {
        if (is_projection(op)) cast_operands(op, *ops);
        ops->push_back(std::move(op));
      }
    }
  }

 private:
  /// Each matrix has a history for its input and one for its output's gradient. All cards of a stage agree on them.
  void add_history() {
    Parameter history{.name = kFp8History,
                      .rows = 2 * std::ssize(names_) * fp8_.history,
                      .cols = 1,
                      .is_vector = true,
                      .is_buffer = true,
                      .is_history = true};
    history.slice_extent = history.rows;
    history.sharing = {.summed_over = {Group::tensor}, .copied_over = {Group::tensor}};
    history.weight =
        draft_.add_tensor({.name = history.name, .cols = {history.rows}, .owner = Owner::weights, .per_layer = true});
    history.gradient = draft_.add_like(history.weight, " of this step");
    draft_.tensor(history.gradient).owner = Owner::gradients;
    unit_.parameters.push_back(static_cast<int>(draft_.program.parameters.size()));
    draft_.program.parameters.push_back(std::move(history));
  }

  [[nodiscard]] const std::string& name_of_matrix(TensorId weight_or_gradient) const {
    return std::ranges::find_if(draft_.program.parameters,
                                [&](const Parameter& each) {
                                  return each.weight == weight_or_gradient || each.gradient == weight_or_gradient;
                                })
        ->name;
  }

  void cast_operands(Op& op, Ops& ops) {
    std::get<attr::Linear>(op.attributes).fp8 = fp8_.scaling;
    TensorIds& in = op.inputs;
    if (op.kind == OpKind::linear_weight_gradient) {
      in[0] = copies_.at(in[0]);
      for (std::size_t i = 1; i < in.size(); ++i) in[i] = cast(op, in[i], op.updates[i - 1], ops);
      return;
    }
    // Transformers' layers cannot tell a step's first micro-batch, so they cast their weights every time.
    const bool casts_weights = draft_.scenario.framework.time.model_code == ModelCode::transformers;
    for (std::size_t i = 1; i < in.size(); i += 2) {
      if (casts_weights) add_weight_cast(op, in[i], ops);
      if (op.kind != OpKind::linear || i == 1) in[i - 1] = cast(op, in[i - 1], in[i], ops);
    }
  }

  void add_weight_cast(const Op& gemm, TensorId weight, Ops& ops) {
    const TensorId copy = draft_.add_like(weight, " in fp8");
    draft_.tensor(copy).dtype = DType::uint8;
    draft_.tensor(copy).owner = Owner::buffers;
    draft_.tensor(copy).per_micro_batch = true;
    add_before_gemm(beside(gemm, {OpKind::overhead, {weight, weight}, {copy}}), ops);
  }

  /// What is gathered for GEMMs alone is cast first, and travels in fp8.
  TensorId cast(const Op& gemm, TensorId x, TensorId matrix, Ops& ops) {
    if (const auto known = copies_.find(x); known != copies_.end()) return known->second;
    const bool is_gradient = gemm.kind != OpKind::linear;
    const TensorId copy = copies_[x] = narrow_like(x, is_gradient);
    if (draft_.recomputed.contains(x)) draft_.recomputed.insert(copy);
    const auto producer_of = [&](TensorId id) {
      return std::ranges::find_if(ops, [&](const Op& each) { return std::ranges::count(each.outputs, id) > 0; });
    };
    auto place = producer_of(x);
    Op op = beside(gemm, {OpKind::to_fp8, {x}, {copy}, {}, attr::History{}});
    if (place != ops.end() && place->kind == OpKind::all_gather && !read_wide_.contains(x)) {
      op.inputs = place->inputs;
      place->inputs = op.outputs = {narrow_like(op.inputs[0], is_gradient)};
      place->outputs = {copy};
    } else {
      place = ops.end();
    }
    // It is then recomputed whenever its input is.
    if (const auto source = producer_of(op.inputs[0]); !is_gradient && source != ops.end()) op.module = source->module;
    if (history_) {
      const auto ordinal = std::distance(names_.begin(), names_.find(name_of_matrix(matrix)));
      op.attributes = attr::History{(2 * ordinal + (is_gradient ? 1 : 0)) * fp8_.history};
      op.inputs.push_back(history_->weight);
      if (!is_reference_) op.updates = {history_->gradient};
    }
    ops.insert(place, std::move(op));
    return copy;
  }

  TensorId narrow_like(TensorId x, bool is_gradient) {
    const TensorId copy = draft_.add_like(x, " in fp8");
    draft_.tensor(copy).dtype = DType::uint8;
    draft_.tensor(copy).fp8 = {is_gradient && fp8_.format == Fp8Format::hybrid ? Fp8Type::e5m2 : Fp8Type::e4m3,
                               fp8_.scaling};
    return copy;
  }

  Draft& draft_;
  Unit& unit_;
  const Fp8& fp8_;
  bool is_reference_;
  std::set<std::string> names_;  ///< of the matrices
  std::optional<Parameter> history_;
  std::set<TensorId> read_wide_;  ///< by some other op
  std::map<TensorId, TensorId> copies_;
};

}  // namespace

void use_fp8(Draft& draft) {
  if (!draft.scenario.precision.fp8.is_on) return;
  for (std::size_t i = 0; i < draft.units.size(); ++i) {
    Unit& unit = draft.units[i];
    if (unit.role != UnitRole::layer) continue;
    Fp8Writer(draft, unit, unit).write();
    if (!draft.reference_units.empty()) Fp8Writer(draft, draft.reference_units[i], unit).write();
  }
}

}  // namespace shardlab
