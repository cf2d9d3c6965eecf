#include "training/pitfalls/rewrites.h"

#include <algorithm>

#include "training/compile/compile.h"
#include "training/compile/recipe.h"
#include "training/predict/estimate.h"
#include "training/predict/remedies.h"

namespace shardlab {
namespace {

template <typename Visit>
void rewrite_ops(Program& program, Visit visit) {
  for (Block& block : program.blocks) std::ranges::for_each(block.ops, visit);
}

/// The MLPs' outputs grow as they do in a model that was pretrained in bf16, where nothing held them in fp16's range.
void widen_mlps(Program& program, const Scenario& scenario, double factor) {
  // A gated MLP multiplies two such weights.
  const double each = scenario.model.arch.is_gated ? factor : factor * factor;
  for (Parameter& parameter : program.parameters) {
    if (parameter.name == "gate.weight" || parameter.name == "up.weight") parameter.initial_deviation *= each;
  }
}

void drop_gradient_all_reduces(Program& program) {
  for (Block& block : program.blocks) {
    std::erase_if(block.ops, [](const Op& op) {
      return op.kind == OpKind::all_reduce && (op.group == Group::shard || op.group == Group::replica ||
                                               op.group == Group::expert_shard || op.group == Group::expert_replica);
    });
  }
}

/// One card is replayed for the stage. It reserves what the card that is dealt the most holds beyond an even share.
void deal_whole_layers(Program& program, const Scenario& scenario, Stage& stage) {
  std::vector<int64_t> owned(program.mesh.size(Group::shard));
  int64_t even_share = 0;
  for (const int index : stage.buckets) {
    const Bucket& bucket = program.buckets[index];
    if (bucket.spread_over != Group::shard || bucket.is_frozen) continue;
    const auto deal = [&](std::size_t place) {
      owned[place % owned.size()] += bucket.elements;
      even_share += bucket.elements / std::ssize(owned);
    };
    if (!is_per_layer(bucket.role)) deal(bucket.role == UnitRole::head ? stage.layers.size() - 1 : 0);
    for (std::size_t layer = 0; layer < stage.layers.size(); ++layer) {
      if (std::ranges::binary_search(bucket.layers, stage.layers[layer])) deal(layer);
    }
  }
  Op surplus{.kind = OpKind::reserve, .module = "data_parallel"};
  const auto hold = [&](const char* name, int copies, DType dtype, Owner owner) {
    surplus.outputs.push_back(static_cast<TensorId>(program.tensors.size()));
    program.tensors.push_back({.name = name,
                               .rows = {copies},
                               .cols = {std::ranges::max(owned) - even_share},
                               .dtype = dtype,
                               .owner = owner});
  };
  const Precision& precision = scenario.precision;
  const bool has_master =
      precision.master && precision.dtype != DType::fp32 && !scenario.has(PitfallKind::no_master_weights);
  hold("optimizer state of whole layers",
       static_cast<int>(recipe_of(scenario).optimizer.slots.size()) + (has_master ? 1 : 0),
       precision.master ? DType::fp32 : precision.dtype, Owner::optimizer);
  if (scenario.plan.zero >= 2) hold("gradients of whole layers", 1, precision.grad_dtype, Owner::gradients);
  if (scenario.plan.zero == 3) hold("weights of whole layers", 1, precision.dtype, Owner::weights);
  program.routines.push_back({{static_cast<int>(program.blocks.size())}});
  program.blocks.push_back({"set-up", {surplus}});
  for (std::vector<Action>* actions : {&stage.setup, &stage.resume})
    actions->push_back({ActionKind::set_up, static_cast<int>(program.routines.size()) - 1});
}

/// Only the master is missing: the gradients and the moments are as the scenario has them.
Program compile_without_master(Scenario scenario) {
  scenario.precision.master = false;
  Recipe recipe = recipe_of(scenario);
  for (Optimizer::Slot& slot : recipe.optimizer.slots) slot.dtype = DType::fp32;
  return compile(scenario, recipe);
}

void apply(const Pitfall& pitfall, const Scenario& scenario, Program& program) {
  switch (pitfall.kind) {
    case PitfallKind::large_activations: return widen_mlps(program, scenario, pitfall.factor);
    case PitfallKind::missed_all_reduce: return drop_gradient_all_reduces(program);
    case PitfallKind::whole_layer_shards:
      for (Stage& stage : program.stages) deal_whole_layers(program, scenario, stage);
      return;
    case PitfallKind::ai_cpu_fallback:
      return rewrite_ops(program, [&](Op& op) {
        const std::string_view name = name_of(op.kind);
        op.tuning.on_ai_cpu =
            name == pitfall.op || name == pitfall.op + "_backward" || name == pitfall.op + "_gradient";
      });
    case PitfallKind::fixed_tile:
      return rewrite_ops(program, [&](Op& op) {
        if (is_product(op.kind) || is_attention(op.kind)) return;
        op.tuning.tile_bytes = static_cast<std::int32_t>(pitfall.bytes);
        op.tuning.double_buffer = 2 * pitfall.bytes <= scenario.cluster.card.compute.cores.vector_buffer_bytes;
      });
    default: return;
  }
}

}  // namespace

Program compile_with_pitfalls(const Scenario& scenario) {
  Program program = scenario.has(PitfallKind::no_master_weights) ? compile_without_master(scenario) : compile(scenario);
  for (const Pitfall& pitfall : scenario.pitfalls) apply(pitfall, scenario, program);
  return program;
}

std::vector<Remedy> remedies_despite_pitfalls(const Scenario& scenario) {
  if (scenario.pitfalls.empty()) return find_remedies(scenario);
  const Program correct = compile(scenario);
  const Estimate estimate = estimate_program(scenario, correct, Links(correct, scenario.cluster));
  std::vector<Remedy> remedies =
      estimate.fits ? std::vector{Remedy{{}, estimate.step_s, estimate.memory.peak_reserved}} : find_remedies(scenario);
  for (Remedy& remedy : remedies) remedy.settings.insert(remedy.settings.begin(), "pitfalls=[]");
  return remedies;
}

}  // namespace shardlab
