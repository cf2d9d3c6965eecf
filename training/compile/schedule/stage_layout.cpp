#include "training/compile/schedule/stage_layout.h"

#include <algorithm>
#include <utility>

#include "core/errors.h"
#include "core/units.h"
#include "scenario/plan_layers.h"

namespace shardlab {
namespace {

/// Cuts the first `count` layers of the chunk into segments, and returns how many it had.
int mark_segments(Chunk& chunk, int count, int interval) {
  int marked = 0;
  PlacedUnit* last = nullptr;
  for (PlacedUnit& placed : chunk) {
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
  const auto chunks = static_cast<int>(layout.chunks.size());
  int left = plan.recompute_layers.value_or(all * chunks);
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const auto share = static_cast<int>(ceil_div(left, chunks - chunk));
    const int marked = mark_segments(layout.chunks[chunk], share, plan.recompute_interval);
    // As in Megatron, what a listed chunk is too short for does not pass to the next.
    left -= lists_chunks(plan) ? share : marked;
  }
}

const Unit* find_unit(const Draft& draft, UnitRole role, int layer = kNoLayer) {
  const auto found = std::ranges::find_if(draft.units, [&](const Unit& unit) {
    return unit.role == role && (layer == kNoLayer || std::ranges::binary_search(unit.layers, layer));
  });
  ensure(found != draft.units.end(), "no unit stands for layer {}", layer);
  return &*found;
}

/// Each layer of a tower that is recomputed is a segment of its own.
void prepend_tower(const Draft& draft, StageLayout& layout) {
  Chunk tower = {{find_unit(draft, UnitRole::vision_stem)}};
  for (int i = 0; i < draft.recipe.model.tower->layers.depth(); ++i) {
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
  const std::vector<ChunkPlacement>& placements = draft.recipe.schedule.chunks;
  StageLayout layout;
  int end_layer = 0;
  for (int position = 0; position < std::ssize(placements); ++position) {
    const int first_layer = std::exchange(end_layer, end_layer + placements[position].layers);
    if (placements[position].stage != stage) continue;
    layout.positions.push_back(position);
    Chunk& chunk = layout.chunks.emplace_back();
    if (position == 0) chunk.push_back({find_unit(draft, UnitRole::embedding)});
    for (int layer = first_layer; layer < end_layer; ++layer) {
      chunk.push_back({find_unit(draft, UnitRole::layer, layer), static_cast<int>(layout.layers.size())});
      layout.layers.push_back(layer);
    }
    if (position == std::ssize(placements) - 1) chunk.push_back({&draft.head()});
  }
  if (plan.recompute == Recompute::full) mark_recomputed(plan, layout);
  if (stage == placements.front().stage && draft.recipe.model.tower) prepend_tower(draft, layout);
  return layout;
}

}  // namespace shardlab
