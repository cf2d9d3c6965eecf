#include "training/search/bounds.h"

#include <algorithm>
#include <cstdlib>

#include "scenario/plan_layers.h"
#include "training/compile/schedule/pipeline_order.h"

namespace shardlab::search {
namespace {

/// A bound that is met exactly must not exceed the timeline's own sum by rounding. With ragged batches a probe has the
/// mean length, and the micro-batches that fill and drain a pipeline may be shorter.
double slack_of(const Scenario& scenario) { return scenario.train.is_ragged() ? 0.85 : 1 - 1e-9; }

int64_t micro_batches_of(const Scenario& scenario, const Plan& plan) {
  return scenario.train.global_batch / (scenario.cluster.cards / plan.tp / plan.cp / plan.pp) / plan.micro_batch;
}

struct ChunkShape {
  int layers = 0;
  int recomputed = 0;
  bool embeds = false;
  bool has_head = false;
};

/// A stage's layers, and those of them that are recomputed, are both dealt to its chunks in turn.
class StageChunks {
 public:
  StageChunks(const Plan& plan, int stage, int layers)
      : layers_(std::div(layers, plan.vpp)),
        recomputed_(
            std::div(plan.recompute == Recompute::full ? std::min(layers, plan.recompute_layers.value_or(layers)) : 0,
                     plan.vpp)),
        embeds_(stage == 0),
        head_chunk_(stage == plan.pp - 1 ? plan.vpp - 1 : -1) {}

  ChunkShape operator[](int chunk) const {
    const auto share = [&](std::div_t dealt) { return dealt.quot + (chunk < dealt.rem ? 1 : 0); };
    return {share(layers_), share(recomputed_), embeds_ && chunk == 0, chunk == head_chunk_};
  }

 private:
  std::div_t layers_;
  std::div_t recomputed_;
  bool embeds_;
  int head_chunk_;
};

double over_layers(const ChunkShape& chunk, const PassCosts& passes, double Saved::*figure) {
  return (chunk.layers - chunk.recomputed) * passes.saved.*figure + chunk.recomputed * passes.checkpoint.*figure;
}

struct ChunkTimes {
  double forward_s = 0;
  double backward_s = 0;
  double weight_gradient_s = 0;

  [[nodiscard]] double total_s() const { return forward_s + backward_s + weight_gradient_s; }
};

/// A pass takes as long as its busiest stream. Nothing of a layer hides its first gather or its last scatter.
ChunkTimes time_chunk(const Plan& plan, const ChunkShape& chunk, const PassCosts& passes, const StateCosts& state) {
  const auto pass = [&](BlockTime UnitTimes::*part, BlockTime extra, double edges_s, double side_s) {
    const BlockTime layers = passes.layer.*part * chunk.layers + extra;
    const BlockTime all =
        layers + passes.embedding.*part * (chunk.embeds ? 1 : 0) + passes.head.*part * (chunk.has_head ? 1 : 0);
    return std::max({all.card_s, all.host_s, layers.card_s + edges_s, side_s});
  };
  const auto copies = [&](double Saved::*figure) {
    return plan.offload.activations ? over_layers(chunk, passes, figure) : 0;
  };
  const BlockTime replay = passes.replay * chunk.recomputed;
  const BlockTime accumulate{state.accumulate_s * chunk.layers};
  const double forward_s =
      pass(&UnitTimes::forward, {}, state.gather_s, std::max(chunk.layers * state.gather_s, copies(&Saved::offload_s)));
  const double gather_s = state.regather_s;
  if (plan.schedule == PipelineSchedule::zero_bubble) {
    return {forward_s,
            pass(&UnitTimes::backward, replay, gather_s, std::max(chunk.layers * gather_s, copies(&Saved::fetch_s))),
            pass(&UnitTimes::weight_gradient, accumulate, state.scatter_s, chunk.layers * state.scatter_s)};
  }
  return {forward_s, pass(&UnitTimes::backward, replay + accumulate, gather_s + state.scatter_s,
                          std::max(chunk.layers * state.regather_and_scatter_s, copies(&Saved::fetch_s)))};
}

}  // namespace

Bounds::Bounds(const Scenario& scenario, const Plan& plan)
    : framework_(scenario.framework.time),
      slack_(slack_of(scenario)),
      micro_batches_(static_cast<double>(micro_batches_of(scenario, plan))),
      layers_(layers_by_stage(plan, scenario.model.layers)) {
  // No warm-up but GPipe's is longer than two rounds of micro-batches.
  const auto enough = static_cast<int>(
      plan.schedule == PipelineSchedule::gpipe ? micro_batches_ : std::min(micro_batches_, 2.0 * plan.pp));
  for (const int stage : std::set{0, std::min(1, plan.pp - 1), plan.pp - 1}) {
    InFlight& held = in_flight_.emplace_back(InFlight{stage, std::vector<int>(plan.vpp)});
    for (const Turn& turn : pipeline_order(plan, stage, enough)) {
      if (turn.kind != ActionKind::forward) break;
      ++held.passes_by_chunk[turn.chunk];
    }
  }
}

double Bounds::step_seconds(const Plan& plan, const PassCosts& passes, const StateCosts& state) const {
  const bool defers = plan.schedule == PipelineSchedule::zero_bubble;
  const ChunkShape opening = StageChunks(plan, 0, layers_[0])[0];
  const ChunkTimes last = time_chunk(plan, opening, passes, state);
  double longest_s = 0;
  double down_and_up_s = 0;  // through the first chunk of the stages before this one
  for (int stage = 0; stage < plan.pp; ++stage) {
    const StageChunks chunks(plan, stage, layers_[stage]);
    const ChunkShape shape = chunks[0];
    const ChunkTimes first = time_chunk(plan, shape, passes, state);
    double work_s = framework_.micro_batch_host_s + first.total_s();
    for (int chunk = 1; chunk < plan.vpp; ++chunk) {
      work_s += time_chunk(plan, chunks[chunk], passes, state).total_s();
    }
    // The step opens with the first stage's refreshed weights, and closes with its reduction.
    const bool on_path = stage == 0 || !defers;
    if (stage == 0) down_and_up_s = std::max(0.0, shape.layers * state.refresh_s - first.forward_s);
    const double reduce_s =
        on_path ? std::max(0.0, opening.layers * state.reduce_s - (defers ? last.weight_gradient_s : last.backward_s))
                : 0;
    longest_s = std::max(longest_s, down_and_up_s + micro_batches_ * work_s + reduce_s);
    down_and_up_s += framework_.micro_batch_host_s / plan.vpp + first.forward_s + (defers ? 0 : first.backward_s);
  }
  return slack_ * (longest_s + std::ranges::max(layers_) * state.update_s + framework_.step_host_s);
}

int64_t Bounds::peak_bytes(const Plan& plan, const PassCosts& passes, const StateCosts& state) const {
  int64_t most = 0;
  for (const auto& [stage, passes_by_chunk] : in_flight_) {
    const StageChunks chunks(plan, stage, layers_[stage]);
    double saved = 0;
    for (int chunk = 0; chunk < plan.vpp && !plan.offload.activations; ++chunk) {
      saved += passes_by_chunk[chunk] * over_layers(chunks[chunk], passes, &Saved::bytes);
    }
    most = std::max(most, static_cast<int64_t>(saved) + layers_[stage] * state.layer_bytes +
                              (stage == 0 ? state.embedding_bytes : 0) + (stage == plan.pp - 1 ? state.head_bytes : 0));
  }
  return most;
}

double least_step_seconds(const Scenario& scenario, const Plan& frame, const PassCosts& passes) {
  const double model_s = static_cast<double>(scenario.model.layers) * passes.layer.card_s() +
                         passes.embedding.card_s() + passes.head.card_s();
  return slack_of(scenario) * static_cast<double>(micro_batches_of(scenario, frame)) *
         (model_s / frame.pp + scenario.framework.time.micro_batch_host_s);
}

}  // namespace shardlab::search
