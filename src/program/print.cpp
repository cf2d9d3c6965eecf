#include "program/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace shardlab {
namespace {

using Words = std::vector<std::string>;

std::string text_of(const Extent& extent) {
  constexpr std::array kSymbols = {"", "seq", "routed", "images", "scored"};
  const int64_t common = std::gcd(extent.factor, extent.divisor);
  if (extent.symbol == Symbol::one) return std::to_string(extent.value({}));
  return (extent.factor == common ? "" : fmt::format("{}*", extent.factor / common)) +
         kSymbols.at(static_cast<std::size_t>(extent.symbol)) +
         (extent.divisor == common ? "" : fmt::format("/{}", extent.divisor / common));
}

/// Empty where the value is 0, which for all of these means that it is not in use.
std::string named(const char* name, double value) { return value == 0 ? "" : fmt::format("{} {:g}", name, value); }

std::string text_of(kernels::Activation function) {
  constexpr std::array kNames = {"", "silu", "gelu", "exact gelu", "sigmoid"};
  return kNames.at(static_cast<std::size_t>(function));
}

Words words_of(const attr::None& /*none*/) { return {}; }
Words words_of(const attr::Norm& a) {
  return {a.kind == kernels::NormKind::rms ? "rms" : "layer", a.is_zero_centred ? "1 + w" : ""};
}
Words words_of(const attr::Scalar& a) { return {named("by", a.value)}; }
Words words_of(const attr::HeadWidths& a) { return {fmt::format("heads of {} and {}", a.first, a.second)}; }
Words words_of(const attr::Activation& a) { return {text_of(a.function)}; }
Words words_of(const attr::Linear& a) {
  return {text_of(a.epilogue), named("scale", a.scale == 1 ? 0 : a.scale), a.fp8 ? "fp8" : ""};
}
Words words_of(const attr::Dropout& a) { return {named("rate", a.rate)}; }
Words words_of(const attr::History& a) { return {named("history from", static_cast<double>(a.first))}; }
Words words_of(const attr::Rotary& a) {
  return {named("theta", a.rope.theta), named("width", a.width() == a.head_dim ? 0 : static_cast<double>(a.width())),
          named("tile", a.tile_rows)};
}
Words words_of(const attr::Tile& a) { return {named("tile", a.rows)}; }
Words words_of(const attr::Transpose& a) { return {named("outer", a.outer), named("inner", a.inner)}; }
Words words_of(const attr::Router& a) {
  return {a.normalize_top_k ? "normalized" : "", a.rules.scores == RouterScores::sigmoid ? "sigmoid" : "",
          named("groups", a.rules.groups > 1 ? static_cast<double>(a.rules.groups) : 0)};
}
Words words_of(const attr::Loss& a) { return {named("weight", a.weight == 1 ? 0 : a.weight), named("ahead", a.ahead)}; }
Words words_of(const attr::Peer& a) { return {fmt::format("stage {:+}", a.stages_ahead)}; }
Words words_of(const attr::State& a) { return {fmt::format("bucket {}", a.bucket)}; }
Words words_of(const attr::Attention& a) {
  return {named("head_dim", static_cast<double>(a.head_dim)),
          named("window", static_cast<double>(a.window)),
          named("value_dim", static_cast<double>(a.value_dim)),
          named("cap", a.score_cap),
          named("dropout", a.dropout.rate),
          named("patches", a.patch_group),
          named("ring step", a.ring_step),
          a.is_dense ? "dense" : ""};
}

std::string_view type_of(const Tensor& tensor) {
  if (!tensor.fp8) return name_of(tensor.dtype);
  return tensor.fp8->type == Fp8Type::e4m3 ? "e4m3" : "e5m2";
}

class OpPrinter {
 public:
  explicit OpPrinter(const Program& program) : program_(program) {}

  std::string line(const Op& op) {
    const std::string inputs = list(op.inputs);
    std::string text;
    for (const TensorId id : op.outputs) {
      const Tensor& tensor = program_.tensors[id];
      text += fmt::format("{}{}: {}[{}, {}]", text.empty() ? "" : ", ", name(id), type_of(tensor), text_of(tensor.rows),
                          text_of(tensor.cols));
    }
    text += fmt::format("{}{}({})", text.empty() ? "" : " = ", info_of(op.kind).name, inputs);
    if (!op.updates.empty()) text += " into " + list(op.updates);
    if (const Words words = details(op); !words.empty()) text += fmt::format(" {{{}}}", fmt::join(words, ", "));
    if (!op.frees.empty() && op.kind != OpKind::release) text += " frees " + list(op.frees);
    return text;
  }

 private:
  /// Tensors of one name are told apart by a prime for each earlier one.
  std::string name(TensorId id) {
    if (id == kNoTensor) return "-";
    std::string text = program_.tensors.at(id).name;
    TensorIds& namesakes = ids_by_name_[text];
    if (std::ranges::count(namesakes, id) == 0) namesakes.push_back(id);
    std::ranges::replace(text, ' ', '_');
    return text.append(std::ranges::find(namesakes, id) - namesakes.begin(), '\'');
  }

  std::string list(const TensorIds& ids) {
    Words names;
    for (const TensorId id : ids) names.push_back(name(id));
    while (!names.empty() && names.back() == "-") names.pop_back();
    return fmt::format("{}", fmt::join(names, ", "));
  }

  Words details(const Op& op) {
    constexpr std::array kStreams = {"", "", "to the host", "to the card", "on the host"};
    Words words = std::visit([](const auto& attributes) { return words_of(attributes); }, op.attributes);
    if (op.group != Group::self) words.push_back(fmt::format("{} group", name_of(op.group)));
    if (op.counts != kNoTensor) words.push_back("by " + name(op.counts));
    if (op.piece.count > 1) words.push_back(fmt::format("piece {} of {}", op.piece.index + 1, op.piece.count));
    const EagerWork& eager = op.eager;
    if (eager.calls != 1) words.push_back(fmt::format("{:g} calls", eager.calls));
    if (eager.traffic != 1) words.push_back(fmt::format("{:.3g} x traffic", eager.traffic));
    words.insert(words.end(),
                 {named("module hooks", eager.module_hooks), named("gradient hooks", eager.gradient_hooks)});
    words.insert(words.end(),
                 {kStreams.at(static_cast<std::size_t>(op.stream)), op.inverse ? "inverse" : "",
                  op.takes_largest ? "largest" : "", op.reuses_input && op.kind != OpKind::move ? "in place" : ""});
    std::erase(words, "");
    return words;
  }

  const Program& program_;
  std::map<std::string, TensorIds> ids_by_name_;
};

std::string text_of(const Action& action) {
  constexpr std::array kKinds = {"set-up",  "forward", "backward", "weight gradients", "send",
                                 "receive", "reduce",  "update",   "recompute"};
  constexpr std::array kGuards = {"", ", if applied", ", in the first applied step", ", if skipped"};
  const bool is_once_a_step =
      action.kind == ActionKind::set_up || action.kind == ActionKind::reduce || action.kind == ActionKind::update;
  return fmt::format("  {}{}{}: routine {}{}\n", kKinds.at(static_cast<std::size_t>(action.kind)),
                     is_once_a_step ? "" : fmt::format(" {}", action.micro_batch),
                     action.partner ? fmt::format(" with backward {}", *action.partner) : "", action.routine,
                     kGuards.at(static_cast<std::size_t>(action.guard)));
}

}  // namespace

std::string print(const Program& program, std::span<const Op> ops) {
  std::size_t width = 0;
  for (const Op& op : ops) width = std::max(width, op.module.size());
  OpPrinter printer(program);
  std::string text;
  for (const Op& op : ops) text += fmt::format("  {:{}}  {}\n", op.module, width, printer.line(op));
  return text;
}

std::string print_schedule(const Program& program) {
  std::string routines;
  std::string stages;
  std::set<int> printed;
  for (const Stage& stage : program.stages) {
    stages += fmt::format("stage {}\n", &stage - program.stages.data());
    for (const auto* actions : {&stage.setup, &stage.step}) {
      for (const Action& action : *actions) {
        stages += text_of(action);
        if (!printed.insert(action.routine).second) continue;
        routines += fmt::format("routine {}\n", action.routine);
        for (const Call& call : program.routines[action.routine]) {
          routines += fmt::format("  block {}: {}\n", call.block, program.name_of_call(call, stage));
        }
      }
    }
  }
  return routines + stages;
}

}  // namespace shardlab
