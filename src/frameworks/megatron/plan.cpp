// Reads and writes the options of the plan, but for the pipeline's layers, the context, the experts and recompute.
#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <limits>

#include <cmath>
#include "frameworks/deepspeed/import.h"
#include "frameworks/megatron/table.h"
#include "scenario/loading/unknown.h"
#include "scenario/plan_options.h"

namespace shardlab::frameworks {
namespace {

int64_t copies_of(const Scenario& s) { return int64_t{std::max(1, s.replicas())} * s.plan.cp; }

void read_data_parallelism(MegatronJob& job) {
  const bool is_distributed = job.has({"use-distributed-optimizer"});
  const auto strategy = job.known({"data-parallel-sharding-strategy"});
  const bool has_own_fsdp = job.has({"use-custom-fsdp", "use-megatron-fsdp"});
  if (job.has({"use-torch-fsdp2"})) {
    job.imply("plan.zero", "use-torch-fsdp2", 3, true);
  } else if (has_own_fsdp && strategy) {
    job.claims.add("plan.zero", *strategy,
                   strategy->choice({"no_shard", "optim", "optim_grads", "optim_grads_params"}));
  } else if (job.has({"use-megatron-fsdp"})) {
    job.imply("plan.zero", "data-parallel-sharding-strategy", 3, false);
  } else if (const auto stage = job.find({"zero-stage"})) {
    job.claims.add("plan.zero", *stage);
    // The optimizer is then DeepSpeed's.
    if (stage->scalar != "0") job.claims.add("profile.memory.flattens_gradients", *stage, true, Basis::by_default);
  } else {
    job.imply("plan.zero", "use-distributed-optimizer", is_distributed ? 1 : 0, is_distributed);
  }
  constexpr std::string_view kInstances = "num-distributed-optimizer-instances";
  if (const int64_t instances = job.count({kInstances}, 1); instances > 1) {
    job.claims.derive("plan.shard_group", job.place(kInstances), Basis::written,
                      [=](const Scenario& s) { return copies_of(s) % instances == 0 ? copies_of(s) / instances : 0; });
  }

  if (!job.has({"overlap-param-gather"}) && job.has({"overlap-grad-reduce"}) && is_distributed) {
    job.leave_out("overlap-param-gather", Difference::slower, "is not given, though the gather is taken to overlap");
  }
  if (job.claims.find("plan.bucket_elements") != nullptr || job.dialect == Dialect::legacy) return;
  job.claims.derive("plan.bucket_elements", job.place("ddp-bucket-size"), Basis::by_default,
                    [](const Scenario& s) { return std::max<int64_t>(40'000'000, 1'000'000 * copies_of(s)); });
}

bool names_unfused_backend(const Value& backend) {
  // A log prints the enumerator, as AttnBackend.flash.
  const Value word = Claims::with_text(backend, backend.scalar.substr(backend.scalar.rfind('.') + 1));
  return word.choice({"unfused", "local", "flash", "fused", "auto"}) < 2;
}

void read_flash(MegatronJob& job) {
  const auto backend = job.known({"attention-backend"});
  const auto layers = job.known({"transformer-impl"});
  if (layers && layers->scalar == "local") job.claims.switches.insert("--transformer-impl local");
  const bool asks_for_flash = job.has({"use-flash-attn", "use-flash-attn-v2", "use-fusion-attn-v2"});
  const bool engine_chooses = job.dialect == Dialect::megatron && (!layers || layers->scalar != "local") &&
                              !(backend && names_unfused_backend(*backend));
  // MindSpeed switches flash attention on under context parallelism.
  const auto cp = job.find({"context-parallel-size"});
  const bool is_forced = job.dialect == Dialect::mindspeed && cp && cp->scalar != "1";
  job.imply("plan.flash", "use-flash-attn", asks_for_flash || engine_chooses || is_forced, asks_for_flash);
}

void read_fusions(MegatronJob& job) {
  const bool is_mindspeed = job.dialect == Dialect::mindspeed;
  // MindSpeed never consults its own --use-fused-swiglu.
  const bool fuses_swiglu = !job.has({"no-bias-swiglu-fusion"});
  if (!job.is_gated()) {
    job.imply("plan.fuse", "no-bias-gelu-fusion", !job.has({"no-bias-gelu-fusion"}), false);
  } else if (is_mindspeed && job.has({"use-fused-rmsnorm"})) {
    job.imply("plan.fuse", "use-fused-rmsnorm", true, false);
    if (!fuses_swiglu) job.imply("profile.memory.fused_swiglu", "no-bias-swiglu-fusion", false, true);
  } else {
    job.imply("plan.fuse", "no-bias-swiglu-fusion", fuses_swiglu, false);
    // MindSpeed's eager norm saves its input in fp32, and the normed state: core/models/common/rms_norm.py.
    if (is_mindspeed && fuses_swiglu) job.imply("profile.memory.hidden_copies", "use-fused-rmsnorm", 2, false);
  }
  // The fused loss still saves the fp32 logits. It subtracts and exponentiates in one pass.
  job.imply("plan.fuse_loss", "cross-entropy-loss-fusion", false, false);
  if (job.claims.find("profile.memory.weight_gradients") == nullptr && job.dialect != Dialect::legacy) {
    job.imply("profile.memory.weight_gradients", "no-gradient-accumulation-fusion", "placeholders", false);
  }
  if (job.find({"padded-vocab-size"})) return job.imply("profile.memory.vocab_multiple", "padded-vocab-size", 1, true);
  job.take("profile.memory.vocab_multiple", {"make-vocab-size-divisible-by"}, "128");
}

void read_tensor(MegatronJob& job) {
  // Without tensor parallelism, Megatron switches sequence parallelism and the overlap off.
  const bool has_tp = job.is_above_one("tensor-model-parallel-size") || job.is_above_one("model-parallel-size");
  if (!has_tp) job.claims.switches.insert("--tensor-model-parallel-size 1");
  job.claims.derive_text(
      "plan.sp", job.place("sequence-parallel"), Basis::by_default,
      [asks = job.has({"sequence-parallel"})](const Scenario& s) { return asks && s.plan.tp > 1 ? "true" : "false"; });
  // Alone, --use-ascend-coc keeps the plain layers: coc_feature/min_comm_cfg.py.
  const bool is_chunked =
      job.is_above_one("coc-parallel-num") && job.find({"coc-mode"}).value_or(Value()).scalar != "0";
  const bool has_coc = job.has({"use-ascend-coc"}) && (job.has({"coc-fused-kernel"}) || is_chunked);
  if (has_tp && (has_coc || job.has({"tp-comm-overlap", "use-ascend-mc2", "use-mc2"}))) {
    const char* coc = job.has({"coc-fused-kernel"}) ? "coc-fused-kernel" : "use-ascend-coc";
    job.imply("plan.overlap_tp", has_coc ? coc : "tp-comm-overlap", true, true);
    if (has_coc && !job.has({"coc-fused-kernel"})) {
      job.imply_on_ascend("plan.overlap_pieces", "coc-parallel-num",
                          std::to_string(job.count({"coc-parallel-num"}, 1)));
    }
  }
}

/// Megatron-FSDP keeps two layers' weights and gradients in buffers of their own, which it can register with NCCL.
void read_fsdp_buffers(MegatronJob& job) {
  const char* name = job.has({"fsdp-double-buffer"}) ? "fsdp-double-buffer" : "use-nccl-ub";
  if (!job.has({"use-custom-fsdp", "use-megatron-fsdp"}) || !job.accept_switch({"fsdp-double-buffer", "use-nccl-ub"}))
    return;
  constexpr int64_t kBytesOfEach = 2 + 4;
  job.claims.leave_out_at_most(job.place(name), Difference::more_memory, "keeps two layers' buffers for good",
                               [](const Scenario& s) { return 2 * kBytesOfEach * layer_elements(s.model); });
}

void read_savings(MegatronJob& job) {
  if (job.accept_switch({"mtp-mem-efficient-logits"}))
    job.imply("profile.memory.keeps_logits", "mtp-mem-efficient-logits", false, true);
  if (is_listed("bf16 torch.bfloat16", job.text_of("exp-avg-dtype")) &&
      job.text_of("exp-avg-dtype") == job.text_of("exp-avg-sq-dtype")) {
    job.accept({"exp-avg-dtype", "exp-avg-sq-dtype"});
    job.imply("precision.moment_dtype", "exp-avg-dtype", "bf16", true);
  }
  if (job.has({"reuse-fp32-param"})) job.imply_on_ascend("plan.reuse_fp32_param", "reuse-fp32-param", "true");
  if (job.has({"o2-optimizer"})) job.imply_on_ascend("precision.moment_dtype", "o2-optimizer", "bf16");
  if (job.choice("loss-compute-mode", {"default", "chunk"}) == "default") return;
  // MindSpeed-LLM passes over it otherwise: core/models/gpt/gpt_model.py.
  job.imply_on_ascend("plan.loss_chunk", "loss-compute-mode",
                      [size = job.count({"loss-chunk-size"}, kUsualLossChunk)](const Scenario& s) {
                        return s.plan.tp * s.plan.cp == 1 ? std::to_string(size) : "";
                      });
}

void read_offload(MegatronJob& job) {
  Names parts;
  if (job.has({"optimizer-cpu-offload", "swap-optimizer", "cpu-optimizer"})) parts.emplace_back("optimizer");
  if (const auto batches = job.known({"swap-optimizer-times"}); batches && job.has({"swap-optimizer"})) {
    job.claims.add("profile.memory.swap_batches", *batches, batches->integer(1, std::numeric_limits<int>::max()));
  }
  if (const double offloaded = job.number({"optimizer-offload-fraction"}, 1);
      offloaded < 1 && job.accept({"optimizer-offload-fraction"})) {
    job.claims.leave_out_at_most(
        job.place("optimizer-offload-fraction"), Difference::more_memory,
        "leaves a part of the optimizer's state on the card",
        [kept = parts.empty() ? 0 : 1 - std::max(offloaded, 0.0)](const Scenario& s) {
          constexpr double kBytesOfEach = 12;
          const int64_t cards =
              int64_t{s.plan.pp} * (s.plan.zero > 0 ? s.cluster.cards / s.plan.pp : s.plan.expert_tp());
          const int64_t elements =
              s.model.layers * layer_elements(s.model) + 2 * s.model.vocab * s.model.hidden * s.plan.pp;
          return std::llround(kept * kBytesOfEach * static_cast<double>(elements) /
                              static_cast<double>(std::max<int64_t>(1, cards)));
        });
  }
  if (const auto layers = job.known({"cpu-offloading-num-layers"}); layers && layers->scalar != "0") {
    parts.emplace_back("activations");
    if (layers->integer(1, kMaxLayers) + 1 < job.count({"num-layers"}, 0)) {
      job.leave_out("cpu-offloading-num-layers", Difference::more_memory, "offloads only some of the layers");
    }
  }
  if (!parts.empty())
    job.imply("plan.offload", job.has({"swap-optimizer"}) ? "swap-optimizer" : "optimizer-cpu-offload",
              boost::join(parts, ","), true);
}

void write_tensor(OptionWriter& w) {
  const int tp = w.scenario.plan.tp;
  w.put("plan.tp");
  // Both frameworks stop at an overlap with nothing to overlap.
  for (const char* name : {"use-ascend-mc2", "use-mc2", "tp-comm-overlap"}) {
    if (tp > 1) w.keep(name);
  }
}

void write_sequence_parallel(OptionWriter& w) {
  w.add_if(w.scenario.plan.sp && w.scenario.plan.tp > 1, "sequence-parallel");
}

void write_tensor_overlap(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  if (!plan.overlap_tp || plan.tp == 1) return;
  w.add_if(true, !w.npu ? "tp-comm-overlap" : (plan.overlap_pieces ? "use-ascend-coc" : "use-ascend-mc2"));
  if (w.npu && plan.overlap_pieces) w.add("coc-parallel-num", *plan.overlap_pieces);
}

void write_accumulation(OptionWriter& w) {
  w.add_if(weight_gradients_of(w.scenario) == WeightGradients::per_op, "no-gradient-accumulation-fusion");
}

void write_reuse(OptionWriter& w) { w.add_if(w.scenario.plan.reuse_fp32_param, "reuse-fp32-param"); }

void write_loss_chunk(OptionWriter& w) {
  if (w.scenario.plan.loss_chunk == 0) return;
  w.add("loss-compute-mode", "chunk");
  w.add("loss-chunk-size", w.scenario.plan.loss_chunk);
}

void write_order(OptionWriter& w) {
  if (!is_ordered_as(w.scenario, kTensorFirst)) w.put("plan.order");
}

void write_sharding(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  w.add_if(plan.zero == 1, "use-distributed-optimizer");
  if (plan.overlap_dp) w.put("plan.overlap_dp");
  const bool gathers_beside = plan.overlap_dp && plan.zero == 1 && !w.leaves_out("overlap-param-gather");
  w.add_if(gathers_beside, "overlap-param-gather");
  if (gathers_beside) w.keep("reset-bucket-group-order");
}

void write_shard_group(OptionWriter& w) {
  const Plan& plan = w.scenario.plan;
  const int groups = plan.shard_group ? w.scenario.replicas() * plan.cp / *plan.shard_group : 1;
  if (groups > 1) w.add("num-distributed-optimizer-instances", groups);
}

void write_offload(OptionWriter& w) {
  const Offload& offload = w.scenario.plan.offload;
  w.add_if(offload.optimizer, w.npu ? "swap-optimizer" : "optimizer-cpu-offload");
  w.add_if(offload.optimizer && !w.npu, "use-precision-aware-optimizer");
  constexpr int kUsualBatches = 16;
  const int batches = w.scenario.framework.memory.swap_batches;
  if (offload.optimizer && w.npu && batches > 0 && (batches != kUsualBatches || w.has("swap-optimizer-times"))) {
    w.add("swap-optimizer-times", batches);
  }
  if (offload.activations) w.add("cpu-offloading-num-layers", w.scenario.model.layers - 1);
}

void write_flash(OptionWriter& w) {
  const bool flash = w.scenario.plan.flash;
  w.add_if(flash && (w.npu || w.has("use-flash-attn")), "use-flash-attn");
  if (!w.npu) w.add("attention-backend", flash ? "auto" : "unfused");
}

void write_fusions(OptionWriter& w) {
  const bool fuse = w.scenario.plan.fuse;
  const FrameworkMemory& memory = w.scenario.framework.memory;
  w.add_if(!fuse, "no-bias-dropout-fusion");
  if (!w.scenario.model.arch.is_gated) return w.add_if(!fuse, "no-bias-gelu-fusion");
  const bool fuses_norms = w.npu && fuse && memory.hidden_copies == 0;
  w.keep("no-bias-gelu-fusion");
  w.add_if(fuses_norms, "use-fused-rmsnorm");
  w.add_if(!fuse || (fuses_norms && !memory.fused_swiglu), "no-bias-swiglu-fusion");
  // Older releases of MindSpeed-LLM need the first of these.
  for (const char* name : {"use-fused-swiglu", "use-fused-rotary-pos-emb"}) w.add_if(w.npu && fuse, name);
}

std::vector<Axis> used_axes(const Scenario& scenario, const AxisOrder& order) {
  const std::array sizes = {scenario.plan.tp, scenario.plan.cp, scenario.replicas(), scenario.plan.pp};
  std::vector<Axis> axes(order.begin(), order.end());
  std::erase_if(axes, [&](Axis axis) { return sizes.at(static_cast<std::size_t>(axis)) == 1; });
  return axes;
}

}  // namespace

void read_megatron_plan(MegatronJob& job) {
  read_tensor(job);
  read_megatron_expert_plan(job);
  read_megatron_context(job);
  read_megatron_pipeline(job);
  read_megatron_recompute(job);
  read_data_parallelism(job);
  read_fsdp_buffers(job);
  read_flash(job);
  read_fusions(job);
  read_offload(job);
  read_savings(job);
}

GroupWriters plan_writers() {
  return {{"plan.tp"_key, write_tensor},
          {"plan.sp"_key, write_sequence_parallel},
          {"plan.overlap_tp"_key, write_tensor_overlap},
          {"plan.pp"_key, write_pipeline},
          {"plan.cp"_key, write_context},
          {"plan.reuse_fp32_param"_key, write_reuse},
          {"plan.loss_chunk"_key, write_loss_chunk},
          {"profile.memory.weight_gradients"_key, write_accumulation},
          {"plan.order"_key, write_order},
          {"plan.zero"_key, write_sharding},
          {"plan.shard_group"_key, write_shard_group},
          {"plan.offload"_key, write_offload},
          {"plan.recompute"_key, write_recompute},
          {"plan.flash"_key, write_flash},
          {"plan.fuse"_key, write_fusions}};
}

bool is_ordered_as(const Scenario& scenario, const AxisOrder& order) {
  return used_axes(scenario, scenario.plan.order) == used_axes(scenario, order);
}

}  // namespace shardlab::frameworks
