#include <fmt/core.h>

#include <algorithm>

#include "core/units.h"
#include "training/predict/findings/findings.h"
#include "training/predict/memory/memory_tracker.h"

namespace shardlab {
namespace {

constexpr double kLargeShare = 0.15;  // of the budget
constexpr double kUnevenState = 1.2;
constexpr double kLongSample = 3;

/// The largest output of the language model's ops of one kind in a module. Null if there are none.
const Tensor* largest_output(const Program& program, OpKind kind, std::string_view module) {
  const Tensor* largest = nullptr;
  for (const Block& block : program.blocks) {
    for (const Op& op : block.ops) {
      if (op.kind != kind || op.outputs.empty() || !op.is_in(module)) continue;
      const Tensor& tensor = program.tensors[op.outputs[0]];
      if (tensor.rows.symbol == Symbol::images) continue;
      if (largest == nullptr || tensor.bytes(program.largest) > largest->bytes(program.largest)) largest = &tensor;
    }
  }
  return largest;
}

void examine_tensors(const Examined& job, std::vector<Finding>& findings) {
  const Program& program = job.program;
  const auto budget = static_cast<double>(job.estimate.memory.budget);
  const auto bytes = [&](const Tensor* tensor) { return tensor == nullptr ? 0 : tensor->bytes(program.largest); };
  const auto shape = [&](const Tensor* tensor) {
    return fmt::format("{} x {}", tensor->rows.value(program.largest), tensor->cols.value(program.largest));
  };
  if (const Tensor* logits = largest_output(program, OpKind::cast, "loss");
      static_cast<double>(bytes(logits)) > kLargeShare * budget) {
    findings.push_back(
        {"logits_memory",
         fmt::format(
             "the loss makes an fp32 copy of the {} logits, {} in one piece, which neither ZeRO nor recompute shrinks",
             shape(logits), format_bytes(bytes(logits)))});
  }
  const Tensor* scores = largest_output(program, OpKind::softmax, "core");
  const int64_t kept = job.scenario.plan.recompute == Recompute::none ? std::ssize(job.stage_with_layers(0).layers) : 1;
  if (static_cast<double>(kept * bytes(scores)) > kLargeShare * budget) {
    findings.push_back(
        {"attention_scores",
         fmt::format("attention writes out its scores, {} or {} a layer, which grows with the square of the sequence",
                     shape(scores), format_bytes(bytes(scores)))});
  }
  const Tensor* whole = largest_output(program, OpKind::reserve, "load");
  const int64_t room =
      whole != nullptr && whole->on_host ? host_budget_bytes(job.scenario.cluster) : job.estimate.memory.budget;
  if (bytes(whole) > room / 2) {
    findings.push_back(
        {"load_peak",
         fmt::format("each {} holds the whole model, {} of its {}, before it keeps its own part",
                     whole->on_host ? "rank's host memory" : "card", format_bytes(bytes(whole)), format_bytes(room))});
  }
}

/// What the fullest stage's cards would hold of the optimizer's state if it were cut evenly.
int64_t even_optimizer_bytes(const Program& program) {
  int64_t most = 0;
  for (const Stage& stage : program.stages) {
    int64_t bytes = 0;
    for (const int index : stage.buckets) {
      const Bucket& bucket = program.buckets[index];
      const auto holds = [&](int layer) { return std::ranges::binary_search(bucket.layers, layer); };
      const int64_t copies = is_per_layer(bucket.role) ? std::ranges::count_if(stage.layers, holds) : 1;
      if (bucket.is_frozen) continue;
      TensorIds state = bucket.slots;
      state.push_back(bucket.master);
      for (const TensorId id : state) {
        if (program.tensors[id].owner == Owner::optimizer) bytes += copies * program.tensors[id].bytes({});
      }
    }
    most = std::max(most, bytes);
  }
  return most;
}

}  // namespace

void examine_memory(const Examined& job, std::vector<Finding>& findings) {
  examine_tensors(job, findings);
  const MemoryBytes& memory = job.estimate.memory;
  if (const int64_t even = even_optimizer_bytes(job.program);
      static_cast<double>(memory.optimizer) > kUnevenState * static_cast<double>(even)) {
    findings.push_back(
        {"uneven_state", fmt::format("the fullest card holds {} of optimizer state, where an even share is {}",
                                     format_bytes(memory.optimizer), format_bytes(even))});
  }
  const int64_t longest = job.program.largest.seq;
  if (!job.estimate.fits && static_cast<double>(longest) > kLongSample * static_cast<double>(job.program.typical.seq)) {
    findings.push_back(
        {"long_samples",
         fmt::format(
             "a typical micro-batch is {} tokens long and the longest {}, so the peak comes only with a rare batch",
             job.program.typical.seq, longest)});
  }
}

std::vector<Finding> examine(const OutOfMemory& failure) {
  std::vector<Finding> findings;
  if (failure.on_host) return findings;
  const bool would_fit_unbroken = failure.allocated_bytes + failure.requested_bytes <= failure.capacity_bytes;
  const int64_t unused = failure.reserved_bytes - failure.allocated_bytes;
  const bool is_fragmented = would_fit_unbroken && unused > failure.capacity_bytes / 20;
  if (!is_fragmented && failure.step > 0 && (failure.in_update || (failure.step == 2 && failure.holds_moments))) {
    findings.push_back({"update_memory",
                        "the first passes fit: it is what the first applied update adds, Adam's moments and "
                        "temporaries, that does not"});
  }
  if (is_fragmented) {
    findings.push_back({"fragmentation",
                        fmt::format("{} is reserved and unused, but in no piece as large as the {} that was asked for",
                                    format_bytes(unused), format_bytes(failure.requested_bytes))});
  }
  return findings;
}

}  // namespace shardlab
