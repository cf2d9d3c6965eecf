// DualPipeV, in the order of MindSpeed's dualpipev_schedules.py. A stage's first chunk is on the model's way down the
// stages, and its second on the way back up. With p stages, stage r runs
//
//   2(p - r - 1) times   forward down
//   r + 1 times          forward down, forward up
//   p - r - 1 times      backward up, its weight gradients, forward up
//   the steady state     forward down and backward up, then forward up and backward down, while any are left
//   p times              backward, the chunks in turn
#include <array>
#include <deque>

#include "scenario/plan_layers.h"
#include "training/compile/schedule/pipeline_schedule.h"

namespace shardlab {
namespace {

constexpr int kDown = 0;
constexpr int kUp = 1;

class DualPipeWriter {
 public:
  DualPipeWriter(const Plan& plan, int stage, int micro_batches)
      : plan_(plan), stage_(stage), later_stages_(plan.pp - stage - 1), micro_batches_(micro_batches) {}

  std::vector<PipelinePass> write() && {
    warm_up();
    cool_down(steady_state());
    return std::move(order_);
  }

 private:
  void warm_up() {
    for (int i = 0; i < 2 * later_stages_; ++i) forward(kDown);
    for (int i = 0; i <= stage_; ++i) {
      forward(kDown);
      forward(kUp);
    }
    for (int i = 0; i < later_stages_; ++i) {
      backward(kUp, dualpipev_splits(plan_));
      oldest_weight_gradients();
      forward(kUp);
    }
  }

  /// Returns the chunk whose backward pass is next.
  int steady_state() {
    int chunk = kUp;
    for (int turn = 0; backwards_[kDown] + backwards_[kUp] < 2 * micro_batches_ - plan_.pp; ++turn, chunk = 1 - chunk) {
      if (forwards_[1 - chunk] < micro_batches_) {
        forward(1 - chunk);
        // The last stage's first gradient is still on its way, and the forward pass need not wait for it.
        order_.back().is_paired = overlaps_micro_batches(plan_) && (turn > 0 || later_stages_ > 0);
      }
      backward(chunk, false);
    }
    return chunk;
  }

  void cool_down(int chunk) {
    for (int i = 0; i < plan_.pp; ++i, chunk = 1 - chunk) {
      backward(backwards_[chunk] < micro_batches_ ? chunk : 1 - chunk, plan_.defer_weight_gradients);
      if (i >= stage_) oldest_weight_gradients();
    }
    while (!deferred_.empty()) oldest_weight_gradients();
  }

  void forward(int chunk) { order_.push_back({ActionKind::forward, chunk, forwards_[chunk]++}); }

  void backward(int chunk, bool is_split) {
    if (is_split) deferred_.push_back({ActionKind::weight_gradient, chunk, backwards_[chunk]});
    order_.push_back({ActionKind::backward, chunk, backwards_[chunk]++, is_split});
  }

  void oldest_weight_gradients() {
    if (deferred_.empty()) return;
    order_.push_back(deferred_.front());
    deferred_.pop_front();
  }

  const Plan& plan_;
  int stage_;
  int later_stages_;
  int micro_batches_;
  std::array<int, 2> forwards_{};  ///< so far, by chunk
  std::array<int, 2> backwards_{};
  std::deque<PipelinePass> deferred_;
  std::vector<PipelinePass> order_;
};

}  // namespace

/// MindSpeed's linear layers can put their weight gradients off only once --moe-fb-overlap has patched them.
bool dualpipev_splits(const Plan& plan) { return plan.defer_weight_gradients || overlaps_micro_batches(plan); }

std::vector<PipelinePass> dualpipev_order(const Plan& plan, int stage, int micro_batches) {
  return DualPipeWriter(plan, stage, micro_batches).write();
}

}  // namespace shardlab
