#include "training/compile/decoding.h"

#include <algorithm>
#include <cmath>

#include <boost/algorithm/string/replace.hpp>
#include <boost/math/distributions/binomial.hpp>
#include "core/errors.h"
#include "scenario/rules/rules.h"
#include "training/compile/passes.h"
#include "training/compile/schedule/shared_blocks.h"
#include "training/compile/schedule/stage_layout.h"

namespace shardlab {
namespace {

/// Under a graph the host launches a step at once. Either way it reads the new tokens before the next.
FrameworkTime serving_time(const Scenario& scenario) {
  const CardSpec& card = scenario.cluster.card;
  FrameworkTime time;
  time.step_host_s = card.host.read_s + card.host_launch_s;
  if (scenario.decode.uses_graph) {
    time.launch_scale = 0;
  } else {
    time.model_code = ModelCode::fused;
  }
  return time;
}

class DecodingWriter {
 public:
  explicit DecodingWriter(Draft& draft) : draft_(draft), job_(draft.scenario), program_(draft.program) {}

  DecodingProgram write() && {
    start_program(draft_);
    program_.decodes = true;
    program_.typical.seq = program_.largest.seq = 1;
    for (const auto pass : {write_model, count_model, place_tensors, place_experts, fuse}) pass(draft_);
    count_active_experts();
    for (Unit& unit : draft_.units) {
      drop_copies_into_regions(unit);
      for (Op& op : unit.forward) add_caches(op);
    }
    keep_logits();
    if (job_.decode.weights != Quantization::none) pack_projections(draft_, {job_.decode.weights}, true);
    for (const auto pass : {recompute, shard, assign_lifetimes}) pass(draft_);
    for (int stage = 0; stage < job_.plan.pp; ++stage) program_.stages.push_back(stage_at(stage));
    count_eager_work(draft_);
    program_.slowest = {program_.typical};
    return {std::move(program_), std::move(caches_), logits_};
  }

 private:
  /// Each token of the expert group picks its experts at random, and all wait for the card that has the most to read.
  void count_active_experts() {
    if (job_.model.experts == 0) return;
    const double passed_over = 1 - static_cast<double>(job_.model.top_k) / static_cast<double>(job_.model.experts);
    const double share = 1 - std::pow(passed_over, job_.plan.micro_batch * job_.plan.ep);
    const boost::math::binomial on_a_card(static_cast<double>(program_.local_experts), share);
    for (int64_t count = 0; count < program_.local_experts; ++count)
      program_.active_experts += 1 - std::pow(cdf(on_a_card, count), job_.plan.ep);
    program_.active_experts = std::max(1.0, program_.active_experts);
  }

  void add_cache(Op& op, const char* name, int64_t rows_of_request, int64_t cols, DType dtype) {
    op.updates.push_back(caches_.emplace_back(draft_.add_tensor({.name = name,
                                                                 .rows = {job_.plan.micro_batch * rows_of_request},
                                                                 .cols = {cols},
                                                                 .dtype = dtype,
                                                                 .owner = Owner::buffers,
                                                                 .per_layer = true})));
  }

  void add_caches(Op& op) {
    const auto width = [&](std::size_t input) { return draft_.tensor(op.inputs[input]).cols.value({}); };
    const DType dtype = job_.precision.dtype;
    if (op.kind == OpKind::attend_cached) {
      const int64_t window = op.get<attr::Attention>().window;
      const int64_t tokens = window > 0 ? std::min(window, job_.train.seq) : job_.train.seq;
      const bool has_values = op.inputs[2] != kNoTensor;
      add_cache(op, has_values ? "cached keys" : "cached latents", tokens, width(1), dtype);
      if (has_values) add_cache(op, "cached values", tokens, width(2), dtype);
    } else if (op.kind == OpKind::convolve) {
      op.kind = OpKind::convolve_step;
      add_cache(op, "convolution inputs", width(1), width(0), dtype);
    } else if (op.kind == OpKind::delta_rule) {
      op.kind = OpKind::delta_step;
      op.outputs.resize(1);
      add_cache(op, "DeltaNet states", width(2), width(1) / width(4), DType::fp32);
    }
  }

  void keep_logits() {
    Ops& head = draft_.head().forward;
    std::erase_if(head, [](const Op& op) { return op.is_in("loss"); });
    const TensorId made = head.back().outputs[0];
    logits_ = draft_.add_reshaped(made, " for sampling", {job_.plan.micro_batch}, draft_.tensor(made).cols);
    draft_.tensor(logits_).dtype = DType::fp32;
    draft_.tensor(logits_).per_micro_batch = false;
    head.push_back(beside(head.back(), {OpKind::copy, {made}, {}, {logits_}}));
  }

  /// Makes what the unit keeps from one step to the next.
  int block_of_caches(const Unit& unit) {
    const auto [known, is_new] = cache_blocks_.try_emplace(&unit);
    if (!is_new) return known->second;
    Ops ops;
    for (const Op& op : unit.forward) {
      for (const TensorId kept : op.updates) ops.push_back({OpKind::zeros, {}, {kept}});
    }
    return known->second = draft_.add_block(unit.name + " caches", std::move(ops), "cache");
  }

  Stage stage_at(int index) {
    const StageLayout layout = lay_out_stage(draft_, index);
    const Chunk& chunk = layout.chunks.front();
    Routine setup;
    call_each(chunk, &StateBlocks::create, setup);
    for (const PlacedUnit& placed : chunk) {
      if (const int block = block_of_caches(*placed.unit); block >= 0) setup.push_back({block, placed.layer});
    }
    Stage stage{.layers = layout.layers, .setup = {{ActionKind::set_up, draft_.add_routine(std::move(setup))}}};
    const auto add_message_action = [&](ActionKind kind, int stages_ahead) {
      stage.step.push_back({kind, add_message(draft_, kind, {stages_ahead}, draft_.hidden_state)});
    };
    if (index > 0) add_message_action(ActionKind::receive, -1);
    stage.step.push_back({ActionKind::forward, draft_.add_routine(forward_routine(job_.plan, chunk, false))});
    if (index + 1 < job_.plan.pp) add_message_action(ActionKind::send, 1);
    // The stages meet there, as the next token needs this one.
    stage.step.push_back({ActionKind::update, draft_.add_routine({})});
    return stage;
  }

  Draft& draft_;
  const Scenario& job_;
  Program& program_;
  TensorIds caches_;
  TensorId logits_ = kNoTensor;
  std::map<const Unit*, int> cache_blocks_;
};

}  // namespace

Scenario decoding_job(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  Scenario job{.name = scenario.name, .model = scenario.model, .cluster = scenario.cluster, .decode = scenario.decode};
  job.model.vision.reset();
  job.model.mtp_layers = 0;
  job.plan = {.micro_batch = scenario.decode.batch, .tp = plan.tp, .ep = plan.ep, .pp = plan.pp, .order = plan.order};
  job.plan.fuse_permute = true;
  job.framework.time = serving_time(scenario);
  job.precision = {.dtype = scenario.precision.dtype, .loss_scale = scenario.precision.loss_scale};
  job.train = {.steps = 1,
               .seq = scenario.decode.context,
               .global_batch = int64_t{job.replicas()} * job.plan.micro_batch,
               .seed = scenario.train.seed};
  try {
    check_rules(job, {});
  } catch (const InputError& error) {
    refuse("{}",
           boost::replace_all_copy(boost::replace_all_copy(std::string(error.what()), "train.seq", "decode.context"),
                                   "plan.micro_batch", "decode.batch"));
  }
  job.train.freeze = {.embedding = true, .head = true, .end_layer = job.model.layers};
  return job;
}

int64_t DecodingProgram::cache_bytes(const Stage& stage) const {
  int64_t bytes = 0;
  for (const Call& call : program.routines[stage.setup.front().routine]) {
    for (const Op& op : program.blocks[call.block].ops) {
      if (std::ranges::count(caches, op.outputs[0]) > 0) bytes += program.tensors[op.outputs[0]].bytes({});
    }
  }
  return bytes;
}

DecodingProgram compile_decoding(const Scenario& job) {
  const Recipe recipe = recipe_of(job);
  Draft draft(job, recipe);
  return DecodingWriter(draft).write();
}

}  // namespace shardlab
