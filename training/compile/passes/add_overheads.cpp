// What a framework saves and rereads in a forward pass beyond the arithmetic. These ops take time and memory and change
// no value. Their outputs are saved for the backward pass, apart from those that are owned as buffers.
#include <algorithm>
#include <span>
#include <utility>

#include "training/compile/passes.h"

namespace shardlab {
namespace {

class OverheadWriter {
 public:
  OverheadWriter(Draft& draft, Unit& unit) : draft_(draft), unit_(unit), quirks_(draft.scenario.framework.memory) {}

  void write() {
    for (const Op& op : std::exchange(unit_.forward, {})) {
      if (op.kind == OpKind::logit_stats) before_loss(op.inputs[0]);
      if (unit_.per_layer()) before_layer_op(op);
      unit_.forward.push_back(op);
      if (unit_.per_layer()) after_layer_op(op);
      if (op.kind == OpKind::cast && !op.in_adapter && quirks_.keeps_logits)
        unit_.forward.push_back({OpKind::wait, op.inputs});
    }
  }

 private:
  /// What is saved of an op's input comes before it, so that the input has a gradient by then.
  void before_layer_op(const Op& op) {
    if (op.kind == OpKind::linear && op.in_adapter) {
      if (draft_.parameter_of(op.inputs[1])->name.ends_with(".lora_a.weight")) before_adapter(op.inputs[0]);
    } else if (op.kind == OpKind::linear) {
      before_linear(op);
    } else if (op.kind == OpKind::norm) {
      const std::string name = draft_.tensor(op.outputs[1]).name;
      if (name.starts_with("q_norm") || name.starts_with("k_norm")) save_copies(op.inputs[0], norm_copies());
    } else if (op.kind == OpKind::head_scores && has_fp32_softmax()) {
      repeat_for_queries(op.inputs[1], op.inputs[0]);
    } else if (op.kind == OpKind::head_mix && has_fp32_softmax()) {
      repeat_for_queries(op.inputs[1], op.outputs[0]);
    }
  }

  void after_layer_op(const Op& op) {
    if (op.kind == OpKind::softmax) {
      const TensorId shares = op.outputs[0];
      if (has_fp32_softmax()) save_in_attention_core(shares, {in_fp32(shares)});
      if (quirks_.attention_dropout) {
        save_in_attention_core(shares, {mask_of(shares), draft_.add_like(shares, " dropped")});
      }
    } else if (op.kind == OpKind::add && !op.in_adapter) {
      if (quirks_.hidden_dropout && draft_.scenario.model.arch == Arch::gpt) {
        unit_.forward.push_back({OpKind::overhead, {op.outputs[0]}, {mask_of(op.outputs[0])}});
      }
      // The normed state of an fp32 stream is twice as large.
      const bool is_wide = draft_.style.fp32_stream && quirks_.hidden_copies > 0 && trains_in_full();
      save_copies(op.outputs[0], norm_copies() + (is_wide ? 1 : 0));
    } else if (op.kind == OpKind::attention || op.kind == OpKind::head_mix) {
      save_copies(op.outputs[0], quirks_.attention_copies);
    } else if (op.kind == OpKind::swiglu && !quirks_.fused_swiglu) {
      save_copies(op.outputs[0], 1);
    }
  }

  /// The input itself stays beside an fp32 copy, as ZeRO-3's linear layers save it even when they are frozen.
  void before_adapter(TensorId x) {
    std::vector<TensorId> saved;
    if (draft_.style.fp32_adapters) saved.push_back(in_fp32(x));
    if (quirks_.adapter_dropout) saved.push_back(mask_of(x));
    if (!saved.empty()) unit_.forward.push_back({OpKind::overhead, {x}, saved});
  }

  /// A norm with an fp32 gain gives fp32, and autocast then makes a copy for each weight that reads it.
  void before_linear(const Op& op) {
    if (!draft_.style.autocast || !trains_in_full() || op.counts != kNoTensor) return;
    const bool is_first_reader = read_by_linears_.insert(op.inputs[0]).second;
    save_copies(op.inputs[0], static_cast<int>(op.inputs.size() / 2) - (is_first_reader ? 1 : 0));
  }

  /// Only the heads that the repetition adds, since the layer saves the others anyway.
  void repeat_for_queries(TensorId x, TensorId queries) {
    const int64_t added = draft_.tensor(queries).cols.factor - draft_.tensor(x).cols.factor;
    if (added > 0) save_in_attention_core(x, {draft_.add_reshaped(x, " repeated", draft_.tensor(x).rows, {added})});
  }

  void save_in_attention_core(TensorId x, const std::vector<TensorId>& saved) {
    unit_.forward.push_back({OpKind::overhead, {x}, saved});
    if (draft_.scenario.plan.recompute == Recompute::selective) draft_.recomputed.insert(saved.begin(), saved.end());
  }

  /// One of an unfused norm's copies is the normed state, which only its gain's gradient needs.
  [[nodiscard]] int norm_copies() const {
    if (quirks_.hidden_copies == 0) return 0;
    return quirks_.hidden_copies - (trains_in_full() ? 0 : 1);
  }

  [[nodiscard]] bool trains_in_full() const {
    return std::ranges::any_of(unit_.parameters, [&](int index) {
      const Parameter& parameter = draft_.program.parameters[index];
      return !parameter.is_frozen && !parameter.is_adapter;
    });
  }

  [[nodiscard]] bool has_fp32_softmax() const {
    const Scenario& scenario = draft_.scenario;
    return quirks_.fp32_softmax && scenario.model.arch == Arch::llama && scenario.precision.dtype != DType::fp32;
  }

  void before_loss(TensorId logits) {
    if (draft_.scenario.plan.fuse_loss) return;
    std::vector<TensorId> temporaries;
    for (int i = 0; i < quirks_.loss_temporaries; ++i) {
      draft_.tensor(temporaries.emplace_back(draft_.add_like(logits, " copy"))).owner = Owner::buffers;
    }
    if (!temporaries.empty()) unit_.forward.push_back({OpKind::overhead, {logits}, temporaries});
    for (int i = 0; i < quirks_.loss_passes; ++i) unit_.forward.push_back({OpKind::overhead, {}, {}, {logits}});
  }

  void save_copies(TensorId x, int count) {
    for (int i = 0; i < count; ++i) unit_.forward.push_back({OpKind::overhead, {x}, {draft_.add_like(x, " copy")}});
  }

  TensorId in_fp32(TensorId x) {
    const TensorId wide = draft_.add_like(x, " in fp32");
    draft_.tensor(wide).dtype = DType::fp32;
    return wide;
  }

  TensorId mask_of(TensorId x) {
    const TensorId mask = draft_.add_like(x, " dropout mask");
    draft_.tensor(mask).dtype = DType::uint8;
    return mask;
  }

  Draft& draft_;
  Unit& unit_;
  const FrameworkMemory& quirks_;
  std::set<TensorId> read_by_linears_;
};

}  // namespace

void add_overheads(Draft& draft) {
  const std::size_t first_added = draft.program.tensors.size();
  for (Unit& unit : draft.units) OverheadWriter(draft, unit).write();
  for (Tensor& added : std::span(draft.program.tensors).subspan(first_added)) added.is_unchecked = true;
}

}  // namespace shardlab
