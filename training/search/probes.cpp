#include "training/search/probes.h"

#include <algorithm>

#include "scenario/plan_change.h"
#include "training/compile/compile.h"
#include "training/predict/time/card_clock.h"

namespace shardlab::search {
namespace {

/// A probe's host is this much quicker, so that it never holds the card up and its time can still be read.
constexpr double kHostSpeedUp = 0x1p40;

std::vector<int> blocks_named(const Program& program, std::string_view name) {
  std::vector<int> found;
  for (int block = 0; block < std::ssize(program.blocks); ++block) {
    if (program.blocks[block].name == name) found.push_back(block);
  }
  return found;
}

int64_t bytes_left_by(const Program& program, const Block& block) {
  const auto bytes = [&](TensorId id) { return program.tensors[id].bytes(program.largest); };
  int64_t left = 0;
  for (const Op& op : block.ops) {
    for (std::size_t i = op.reuses_input ? 1 : 0; op.piece.index == 0 && i < op.outputs.size(); ++i) {
      left += bytes(op.outputs[i]);
    }
    for (const TensorId id : op.frees) left -= bytes(id);
  }
  return left;
}

PassCosts read_passes(Program& program, const Links& links, int interval) {
  const auto first_routine = static_cast<int>(program.routines.size());
  for (int block = 0; block < std::ssize(program.blocks); ++block) program.routines.push_back({{block, 0}});
  OpCosts costs(program, links);
  const auto time = [&](const std::string& name) {
    const std::vector<int> blocks = blocks_named(program, name);
    if (blocks.empty()) return BlockTime{};
    CardClock clock(program);
    clock.run(first_routine + blocks.back(), costs);
    BlockTime taken{clock.now_s()};
    for (const OpCost& cost : costs.of_block(blocks.back())) taken.host_s += cost.launch_s * kHostSpeedUp;
    return taken;
  };
  const auto unit = [&](const std::string& name) {
    return UnitTimes{time(name + " forward"), time(name + " backward"), time(name + " weight gradients")};
  };
  const auto saved = [&](int block, int layers) {
    const int64_t bytes = bytes_left_by(program, program.blocks[block]);
    return Saved{static_cast<double>(bytes) / layers, host_copy_cost(links.topology(), bytes, true).seconds / layers,
                 host_copy_cost(links.topology(), bytes, false).seconds / layers};
  };
  // The first keeps only its input, under full recompute, and the last is the plain one.
  const std::vector<int> forwards = blocks_named(program, "layer forward");
  UnitTimes front;
  for (const auto& [name, copies] : program.tower) front.add(unit(name), copies);
  const double tower_s = front.card_s();
  front.add(unit("embedding"), 1);
  return {front,
          unit("layer"),
          unit("head"),
          time("layer recompute"),
          saved(forwards.back(), 1),
          saved(forwards.front(), interval),
          tower_s};
}

int64_t state_bytes(const Program& program, const std::string& unit) {
  int64_t bytes = 0;
  for (const Block& block : program.blocks) {
    if (block.name != unit + " set-up" && block.name != unit + " first update") continue;
    for (const Op& op : block.ops) {
      for (const TensorId id : op.outputs) {
        const Tensor& tensor = program.tensors[id];
        if (!tensor.on_host && tensor.owner != Owner::buffers) bytes += tensor.bytes(program.typical);
      }
    }
  }
  return bytes;
}

StateCosts read_state(const Program& program, const Links& links) {
  OpCosts costs(program, links);
  using Busy = std::map<std::pair<Stream, Group>, double>;
  const auto busy = [&](std::initializer_list<std::string_view> names) {
    Busy seconds;
    for (const std::string_view name : names) {
      for (const int block : blocks_named(program, name)) {
        const std::vector<Op>& ops = program.blocks[block].ops;
        for (std::size_t i = 0; i < ops.size(); ++i) {
          seconds[{ops[i].stream, ops[i].group}] += costs.of_block(block)[i].work.seconds;
        }
      }
    }
    return seconds;
  };
  const auto longest = [](const Busy& seconds, bool with_compute = false) {
    double most_s = 0;
    for (const auto& [stream, busy_s] : seconds) {
      if (with_compute || stream.first != Stream::compute) most_s = std::max(most_s, busy_s);
    }
    return most_s;
  };
  int64_t front_bytes = state_bytes(program, "embedding");
  for (const auto& [name, copies] : program.tower) front_bytes += copies * state_bytes(program, name);
  Busy scatter = busy({"layer scatter"});
  return {.gather_s = longest(busy({"layer weight gather"})),
          .regather_s = longest(busy({"layer weight regather"})),
          .scatter_s = longest(scatter),
          .regather_and_scatter_s = longest(busy({"layer weight regather", "layer scatter"})),
          .accumulate_s = scatter[{Stream::compute, Group::self}],
          .reduce_s = longest(busy({"layer reduce"})),
          .refresh_s = longest(busy({"layer weight refresh"})),
          .update_s = longest(busy({"layer update"}), true),
          .embedding_bytes = front_bytes,
          .layer_bytes = state_bytes(program, "layer"),
          .head_bytes = state_bytes(program, "head")};
}

int bits(std::initializer_list<bool> flags) {
  int packed = 0;
  for (const bool flag : flags) packed = 2 * packed + (flag ? 1 : 0);
  return packed;
}

}  // namespace

Program Probes::compile_probe(Plan plan, bool for_state) const {
  plan.vpp = 1;
  plan.stage_layers.clear();
  plan.recompute_layers.reset();
  Scenario probe = scenario_;
  // Plans of every stage share the passes of ZeRO-0. Of what follows from the stage, ZeRO-1's costs least.
  Plan followed = plan;
  if (!for_state) followed.zero = 1;
  set_plan(probe, followed);
  probe.plan = std::move(plan);
  probe.model.layers = probe.plan.pp;
  // If any layer is frozen, no layer costs less than that one.
  if (ModelParts& freeze = probe.train.freeze; freeze.first_layer < freeze.end_layer) {
    freeze.first_layer = 0;
    freeze.end_layer = probe.model.layers;
  }
  probe.train.global_batch = int64_t{probe.replicas()} * probe.plan.micro_batch;
  probe.framework.time.launch_scale /= kHostSpeedUp;
  probe.framework.time.overlap_slowdown = 0;
  // Only ZeRO-0 pays for autocast.
  if (!for_state) probe.framework.memory.torch_ddp = false;
  return compile(probe);
}

const Links& Probes::links_for(const Plan& plan, const Program& program) {
  return *links_.get(
      {plan.tp, plan.cp, plan.pp, plan.ep, plan.shard_group.value_or(0), plan.regather_group.value_or(0)},
      [&] { return std::make_unique<Links>(program, scenario_.cluster); });
}

const PassCosts& Probes::passes(const Plan& plan) {
  // In the default order, the pipeline does not change which cards share a layer.
  const int pp = plan.order == kTensorFirst ? 1 : plan.pp;
  const bool selective = plan.recompute == Recompute::selective;
  const int flags =
      bits({plan.sp, plan.cp_style == ContextStyle::ring, selective, plan.schedule == PipelineSchedule::zero_bubble});
  return passes_.get({plan.tp, plan.cp, pp, plan.ep, plan.micro_batch, flags}, [&] {
    Plan probe = plan;
    probe.pp = pp;
    probe.zero = 0;
    probe.shard_group = probe.regather_group = std::nullopt;
    probe.offload = {};
    probe.recompute = selective ? Recompute::selective : Recompute::full;
    Program program = compile_probe(probe, false);
    return read_passes(program, links_for(probe, program), plan.recompute_interval);
  });
}

const StateCosts& Probes::state(const Plan& plan) {
  // In the default order, state is spread over the same cards however they are divided between context and data.
  const int cp = plan.order == kTensorFirst ? 1 : plan.cp;
  const int flags = bits({plan.sp, plan.offload.optimizer, plan.offload.weights});
  return states_.get({plan.tp, cp, plan.pp, plan.ep, plan.zero, plan.shard_group.value_or(0), flags}, [&] {
    Plan probe = plan;
    probe.cp = cp;
    probe.micro_batch = 1;
    probe.schedule = PipelineSchedule::one_f_one_b;
    probe.recompute = Recompute::none;
    const Program program = compile_probe(probe, true);
    return read_state(program, links_for(probe, program));
  });
}

}  // namespace shardlab::search
