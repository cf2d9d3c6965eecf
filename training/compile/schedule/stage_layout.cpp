#include "training/compile/schedule/stage_layout.h"

#include <algorithm>

#include "core/units.h"
#include "scenario/plan_layers.h"

namespace shardlab {
namespace {

/// Cuts the first `count` layers of the chunk into segments, and returns how many it had.
int mark_segments(Chunk& chunk, int count, int interval) {
  int marked = 0;
  Placed* last = nullptr;
  for (Placed& placed : chunk) {
    if (placed.unit->role != UnitRole::layer || placed.unit->backward.empty() || marked == count) continue;
    placed.recomputed = true;
    placed.opens_segment = marked % interval == 0;
    placed.closes_segment = ++marked % interval == 0;
    last = &placed;
  }
  if (last != nullptr) last->closes_segment = true;
  return marked;
}

void mark_recomputed(const Plan& plan, StageLayout& layout) {
  const auto all = static_cast<int>(layout.layers.size());
  int left = plan.recompute_layers.value_or(all * plan.vpp);
  for (int chunk = 0; chunk < plan.vpp; ++chunk) {
    const auto share = static_cast<int>(ceil_div(left, plan.vpp - chunk));
    const int marked = mark_segments(layout.chunks[chunk], share, plan.recompute_interval);
    // As in Megatron, what a listed chunk is too short for does not pass to the next.
    left -= lists_chunks(plan) ? share : marked;
  }
}

const Unit* find_unit(const Draft& draft, UnitRole role, int layer = kNoLayer) {
  return &*std::ranges::find_if(draft.units, [&](const Unit& unit) {
    return unit.role == role && (layer == kNoLayer || std::ranges::binary_search(unit.layers, layer));
  });
}

/// Each layer of a tower that is recomputed is a segment of its own.
void prepend_tower(const Draft& draft, StageLayout& layout) {
  Chunk tower = {{find_unit(draft, UnitRole::vision_stem)}};
  for (int i = 0; i < draft.scenario.model.vision->layers; ++i) {
    const int layer = draft.program.language_layers + i;
    const Unit* unit = find_unit(draft, UnitRole::vision_layer, layer);
    const bool repeats = recomputes_tower(draft.scenario.plan) && !unit->backward.empty();
    tower.push_back({unit, static_cast<int>(layout.layers.size()), repeats, repeats, repeats});
    layout.layers.push_back(layer);
  }
  layout.chunks.front().insert(layout.chunks.front().begin(), tower.begin(), tower.end());
}

}  // namespace

StageLayout lay_out_stage(const Draft& draft, int stage) {
  const Plan& plan = draft.scenario.plan;
  StageLayout layout{.chunks = std::vector<Chunk>(plan.vpp)};
  if (stage == 0) layout.chunks.front().push_back({find_unit(draft, UnitRole::embedding)});
  const std::vector<int> counts = layers_by_chunk(plan, draft.program.language_layers);
  int first = 0;
  for (int chunk = 0; chunk < plan.vpp; ++chunk) {
    for (int holder = 0; holder < plan.pp; ++holder) {
      const int count = counts[chunk * plan.pp + holder];
      for (int layer = first; holder == stage && layer < first + count; ++layer) {
        layout.chunks[chunk].push_back(
            {find_unit(draft, UnitRole::layer, layer), static_cast<int>(layout.layers.size())});
        layout.layers.push_back(layer);
      }
      first += count;
    }
  }
  if (stage == plan.pp - 1) layout.chunks.back().push_back({&draft.head()});
  if (plan.recompute == Recompute::full) mark_recomputed(plan, layout);
  if (stage == 0 && draft.scenario.model.vision) prepend_tower(draft, layout);
  return layout;
}

}  // namespace shardlab
