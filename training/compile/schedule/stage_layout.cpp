#include "training/compile/schedule/stage_layout.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/errors.h"
#include "core/units.h"
#include "scenario/plan_layers.h"
#include "scenario/plan_options.h"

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

void mark_recomputed(const Plan& plan, int stage, StageLayout& layout) {
  const auto all = static_cast<int>(layout.layers.size());
  const auto chunks = static_cast<int>(layout.chunks.size());
  int left = recomputed_in_stage(plan, stage).value_or(all * chunks);
  for (int chunk = 0; chunk < chunks; ++chunk) {
    const Chunk& units = layout.chunks[chunk];
    // Its backward pass follows at once, so it holds only one micro-batch anyway.
    if (recomputes_in_advance(plan) && !units.empty() && units.back().unit->role == UnitRole::head) continue;
    const auto share = static_cast<int>(ceil_div(left, chunks - chunk));
    const int marked = mark_segments(layout.chunks[chunk], share, plan.recompute_interval);
    // As in Megatron, what a listed chunk is too short for does not pass to the next.
    left -= lists_chunks(plan) ? share : marked;
  }
}

/// MindSpeed's order: the first layer of every chunk, then every second one.
void mark_savers(const Plan& plan, int stage, StageLayout& layout) {
  const auto chunks = static_cast<int>(layout.chunks.size());
  const int served = layers_served_first(plan, stage);
  for (int chunk = 0; chunk < chunks; ++chunk) {
    int next = chunk;
    for (PlacedUnit& placed : layout.chunks[chunk]) {
      if (placed.unit->role != UnitRole::layer) continue;
      const int place = std::exchange(next, next + chunks);
      if (!placed.recomputed) placed.savers = savers_at(plan, served, place);
    }
  }
}

/// DeepSpeed's distance is the weights that are read between two uses: a unit's own and, twice, those of all after it.
/// A table that the head reads too is held for the head alone.
void mark_staying_gathered(const Draft& draft, Chunk& chunk) {
  const FrameworkMemory& memory = draft.scenario.framework.memory;
  const bool head_reads_table = draft.recipe.model.head_reads_embedding();
  int64_t distance = 0;
  for (PlacedUnit& placed : std::views::reverse(chunk)) {
    const Unit& unit = *placed.unit;
    int64_t elements = 0;
    for (const Op& op : unit.forward) {
      for (const TensorId id : op.inputs) {
        const bool is_weight = id != kNoTensor && draft.program.tensors[id].owner == Owner::weights;
        elements += is_weight ? draft.program.tensors[id].elements({}) : 0;
      }
    }
    const bool is_root = unit.role == UnitRole::head || unit.role == UnitRole::embedding;
    const bool has_backward = !unit.backward.empty() && unit.backward.front().kind != OpKind::release;
    placed.stays_gathered = has_backward && !(unit.role == UnitRole::embedding && head_reads_table) &&
                            (distance + elements < memory.reuse_elements || (is_root && memory.keeps_root_gathered));
    distance += 2 * elements;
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

void attach_references(const Draft& draft, Chunk& chunk) {
  for (std::size_t i = 0; i < draft.reference_units.size(); ++i) {
    for (PlacedUnit& placed : chunk) {
      if (placed.unit == &draft.units[i]) placed.reference = &draft.reference_units[i];
    }
  }
}

}  // namespace

int layers_served_first(const Plan& plan, int stage) {
  return plan.recompute_mlp + (plan.recompute == Recompute::full ? recomputed_in_stage(plan, stage).value_or(0) : 0);
}

unsigned savers_at(const Plan& plan, int served, int64_t place) {
  const bool repeats_mlp = plan.recompute_mlp > 0 && place < served;
  const auto has = [&](int layers) {
    return !repeats_mlp && (layers == kEveryLayer || (place >= served && place < served + layers));
  };
  return (place < plan.swap_attention ? swaps_attention : 0U) | (repeats_mlp ? recomputes_mlp : 0U) |
         (has(plan.recompute_activation) ? recomputes_activation : 0U) |
         (has(plan.recompute_norm) ? recomputes_norms : 0U);
}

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
  if (plan.recompute == Recompute::full) mark_recomputed(plan, stage, layout);
  mark_savers(plan, stage, layout);
  if (stage == placements.front().stage && draft.recipe.model.tower) prepend_tower(draft, layout);
  for (Chunk& chunk : layout.chunks) attach_references(draft, chunk);
  // Only then does each forward pass lead straight into its own backward pass, with no other gather of its weights.
  if (plan.zero == 3 && placements.size() == 1 && plan.schedule == PipelineSchedule::one_f_one_b &&
      !shares_reference(draft.scenario)) {
    mark_staying_gathered(draft, layout.chunks.front());
  }
  return layout;
}

}  // namespace shardlab
