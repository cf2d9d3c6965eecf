#include <algorithm>
#include <boost/algorithm/string.hpp>

#include "core/errors.h"
#include "core/units.h"
#include "scenario/import/megatron.h"
#include "scenario/import/unknown.h"
#include "scenario/keys.h"

namespace shardlab::import {
namespace {

int64_t copies_of(const Scenario& s) { return int64_t{std::max(1, s.replicas())} * s.plan.cp; }

/// Writes out the repeats of a layout such as "Et*3|(tt|)*2,L".
std::string unrolled(const Value& layout) {
  std::string text;
  std::size_t group = 0;
  std::size_t last = 0;
  const std::string& written = layout.scalar;
  for (std::size_t at = 0; at < written.size(); ++at) {
    if (written[at] == '(') {
      group = text.size();
    } else if (written[at] == ')') {
      last = group;
    } else if (written[at] == '*') {
      const std::size_t end = std::min(written.find_first_not_of("0123456789", at + 1), written.size());
      const std::string unit = text.substr(last);
      const int64_t times = Claims::with_text(layout, written.substr(at + 1, end - at - 1)).integer(1, kMaxLayers);
      if (std::ssize(text) + times * std::ssize(unit) > 4 * kMaxLayers) layout.reject("this is too many layers");
      for (int64_t i = 1; i < times; ++i) text += unit;
      at = end - 1;
    } else if (boost::is_any_of("EtL|")(written[at])) {
      last = text.size();
      text += written[at];
    } else if (!boost::is_any_of(", \\'\"")(written[at])) {
      layout.reject("only E, t and L are modelled in a layout");
    }
  }
  return text;
}

void read_layout(MegatronJob& job, const Value& layout) {
  const auto stages = static_cast<std::size_t>(job.flags.count({"pipeline-model-parallel-size"}, 1));
  Names chunks;
  boost::split(chunks, unrolled(layout), boost::is_any_of("|"));
  if (chunks.size() % stages != 0) layout.reject(fmt::format("its parts do not divide over {} stages", stages));
  std::vector<int64_t> layers(stages);
  for (std::size_t i = 0; i < chunks.size(); ++i) layers[i % stages] += std::ranges::count(chunks[i], 't');
  job.claims.add("plan.stage_layers", layout, fmt::format("{}", fmt::join(layers, ",")));
  job.claims.add("plan.vpp", layout, chunks.size() / stages);
}

void read_end_stages(MegatronJob& job) {
  Flags& flags = job.flags;
  const int64_t short_first = flags.has({"account-for-embedding-in-pipeline-split"}) ? 1 : 0;
  const int64_t short_last = flags.has({"account-for-loss-in-pipeline-split"}) ? 1 : 0;
  const int64_t first = flags.count({"decoder-first-pipeline-num-layers"}, 0);
  const int64_t last = flags.count({"decoder-last-pipeline-num-layers"}, 0);
  if (first + last + short_first + short_last == 0) return;
  const int64_t stages = std::min(flags.count({"pipeline-model-parallel-size"}, 1), kMaxLayers);
  const int64_t others = std::max<int64_t>(1, stages - (first > 0 ? 1 : 0) - (last > 0 ? 1 : 0));
  const int64_t slots = flags.count({"num-layers"}, 0) + short_first + short_last;
  std::vector<int64_t> layers(static_cast<std::size_t>(stages), (slots - first - last) / others);
  layers.front() = first > 0 ? first : layers.front() - short_first;
  layers.back() = last > 0 ? last : layers.back() - short_last;
  job.imply("plan.stage_layers", "decoder-first-pipeline-num-layers", fmt::format("{}", fmt::join(layers, ",")), true);
}

void read_pipeline(MegatronJob& job) {
  Flags& flags = job.flags;
  job.take("plan.pp", {"pipeline-model-parallel-size"}, "1");
  if (const auto layout = flags.known({"pipeline-model-parallel-layout"})) return read_layout(job, *layout);
  job.take("plan.stage_layers", {"num-layer-list"});
  read_end_stages(job);
  const auto chunk = flags.known({"num-layers-per-virtual-pipeline-stage"});
  if (!chunk) return job.take("plan.vpp", {"num-virtual-stages-per-pipeline-rank"});
  const int64_t ends = (flags.has({"account-for-embedding-in-pipeline-split"}) ? 1 : 0) +
                       (flags.has({"account-for-loss-in-pipeline-split"}) ? 1 : 0);
  job.claims.derive("plan.vpp", *chunk, Basis::written, [value = *chunk, ends](const Scenario& s) {
    const int64_t round = value.integer(1, kMaxLayers) * s.plan.pp;
    if (s.plan.pp > 1 && (s.model.layers + ends) % round != 0) {
      value.reject(fmt::format("{} layers over {} stages do not divide into such chunks", s.model.layers, s.plan.pp));
    }
    return s.plan.pp == 1 ? 1 : std::max<int64_t>(1, (s.model.layers + ends) / round);
  });
}

void read_context(MegatronJob& job) {
  Flags& flags = job.flags;
  job.take("plan.cp", {"context-parallel-size", "ds-sequence-parallel-size"}, "1");
  const auto size = flags.find({"context-parallel-size", "ds-sequence-parallel-size"});
  const auto style = flags.find({"context-parallel-algo", "cp-comm-type"});
  if (!size || size->scalar == "1") return;
  if (style && is_unknown(style->scalar)) return job.claims.add("plan.cp_style", *style);
  if (!style) {
    const bool is_ulysses = job.dialect == Dialect::mindspeed || flags.find({"ds-sequence-parallel-size"});
    if (job.dialect == Dialect::mindspeed) {
      job.claims.notes.emplace_back("MindSpeed's default --context-parallel-algo differs by version; Ulysses is taken");
    }
    return job.imply("plan.cp_style", "context-parallel-size", is_ulysses ? "ulysses" : "ring", false);
  }
  const std::string name = boost::trim_copy_if(style->scalar, boost::is_any_of("[]'"));
  const bool is_ulysses = name == "a2a" || name == "ulysses_cp_algo";
  if (!is_ulysses && name != "p2p" && name != "megatron_cp_algo") {
    job.unmodelled.push_back(fmt::format("{} {} (taken as a ring)", style->path, style->shown()));
  }
  job.claims.add("plan.cp_style", *style, is_ulysses ? "ulysses" : "ring");
}

void read_recompute(MegatronJob& job) {
  Flags& flags = job.flags;
  const auto granularity = flags.known({"recompute-granularity"});
  const auto method = flags.known({"recompute-method", "activations-checkpoint-method"});
  const auto layers =
      flags.known({"recompute-num-layers", "activations-checkpoint-num-layers", "checkpoint-num-layers"});
  const bool per_stage = flags.has({"enable-recompute-layers-per-pp-rank"});
  const bool is_old_full = flags.has({"checkpoint-activations"}) || flags.find({"activations-checkpoint-method"});
  if (flags.has({"recompute-activations"}))
    return job.imply("plan.recompute", "recompute-activations", "selective", true);
  const bool is_full = is_old_full || (granularity && granularity->choice({"selective", "full"}) == 1);
  if (!is_full)
    return job.imply("plan.recompute", "recompute-granularity", granularity ? "selective" : "none",
                     granularity.has_value());
  job.imply("plan.recompute", "recompute-granularity", "full", true);
  if (!layers) return;
  if (!method || method->choice({"uniform", "block"}) == 0) return job.claims.add("plan.recompute_interval", *layers);
  // Megatron counts the layers of each chunk, and takes a count past the last as all.
  job.claims.derive("plan.recompute_layers", *layers, Basis::written, [value = *layers, per_stage](const Scenario& s) {
    const int64_t count = value.integer(0, kMaxLayers) * (per_stage ? 1 : s.plan.vpp);
    const auto& stages = s.plan.stage_layers;
    const int64_t most = stages.empty() ? ceil_div(s.model.layers, s.plan.pp) : std::ranges::max(stages);
    return count < most ? std::optional(count) : std::nullopt;
  });
}

void read_data_parallelism(MegatronJob& job) {
  Flags& flags = job.flags;
  const bool is_distributed = flags.has({"use-distributed-optimizer"});
  const auto strategy = flags.known({"data-parallel-sharding-strategy"});
  const bool has_own_fsdp = flags.has({"use-custom-fsdp", "use-megatron-fsdp"});
  if (flags.has({"use-torch-fsdp2"})) {
    job.imply("plan.zero", "use-torch-fsdp2", 3, true);
  } else if (has_own_fsdp && strategy) {
    job.claims.add("plan.zero", *strategy,
                   strategy->choice({"no_shard", "optim", "optim_grads", "optim_grads_params"}));
  } else if (flags.has({"use-megatron-fsdp"})) {
    job.imply("plan.zero", "data-parallel-sharding-strategy", 3, false);
  } else if (const auto stage = flags.find({"zero-stage"})) {
    job.claims.add("plan.zero", *stage);
  } else {
    job.imply("plan.zero", "use-distributed-optimizer", is_distributed ? 1 : 0, is_distributed);
  }
  constexpr std::string_view kInstances = "num-distributed-optimizer-instances";
  if (const int64_t instances = flags.count({kInstances}, 1); instances > 1) {
    job.claims.derive("plan.shard_group", flags.place(kInstances), Basis::written,
                      [=](const Scenario& s) { return copies_of(s) % instances == 0 ? copies_of(s) / instances : 0; });
  }
  const bool overlaps = flags.has({"overlap-grad-reduce"});
  job.imply("plan.overlap_dp", "overlap-grad-reduce", overlaps, overlaps);
  if (!flags.has({"overlap-param-gather"}) && overlaps && is_distributed) {
    job.unmodelled.emplace_back("--overlap-grad-reduce without --overlap-param-gather (both are taken to overlap)");
  }
  if (const auto size = flags.find({"ddp-bucket-size"})) return job.claims.add("plan.bucket_elements", *size);
  if (job.dialect == Dialect::legacy) return;
  job.claims.derive("plan.bucket_elements", flags.place("ddp-bucket-size"), Basis::by_default,
                    [](const Scenario& s) { return std::max<int64_t>(40'000'000, 1'000'000 * copies_of(s)); });
}

void read_kernels(MegatronJob& job) {
  Flags& flags = job.flags;
  const auto backend = flags.known({"attention-backend"});
  const auto layers = flags.known({"transformer-impl"});
  const bool asks_for_flash = flags.has({"use-flash-attn", "use-flash-attn-v2", "use-fusion-attn-v2"});
  const bool engine_chooses =
      job.dialect == Dialect::megatron && (!layers || layers->scalar != "local") &&
      !(backend && (backend->scalar.ends_with("unfused") || backend->scalar.ends_with("local")));
  // MindSpeed switches it on under context parallelism.
  const auto cp = flags.find({"context-parallel-size"});
  const bool is_forced = job.dialect == Dialect::mindspeed && cp && cp->scalar != "1";
  job.imply("plan.flash", "use-flash-attn", asks_for_flash || engine_chooses || is_forced, asks_for_flash);
  const bool npu_fuses = flags.has({"use-fused-rmsnorm", "use-fused-swiglu"});
  const bool fuses_swiglu = !flags.has({"no-bias-swiglu-fusion"});
  const bool fuses_gelu = !flags.has({"no-bias-gelu-fusion"});
  if (!flags.has({"swiglu"})) {
    job.imply("plan.fuse", "no-bias-gelu-fusion", fuses_gelu, false);
  } else if (job.dialect == Dialect::mindspeed) {
    job.imply("plan.fuse", "use-fused-rmsnorm", npu_fuses, false);
  } else {
    job.imply("plan.fuse", "no-bias-swiglu-fusion", fuses_swiglu, false);
  }
  job.imply("plan.fuse_loss", "cross-entropy-loss-fusion", flags.has({"cross-entropy-loss-fusion"}), false);
  if (flags.has({"no-gradient-accumulation-fusion"})) {
    job.imply("profile.memory.weight_gradients", "no-gradient-accumulation-fusion", "per_op", true);
  }
  job.take("profile.memory.vocab_multiple", {"make-vocab-size-divisible-by"}, "128");
}

void read_offload(MegatronJob& job) {
  Names parts;
  if (job.flags.has({"optimizer-cpu-offload", "swap-optimizer", "cpu-optimizer"})) parts.emplace_back("optimizer");
  if (const auto layers = job.flags.known({"cpu-offloading-num-layers"}); layers && layers->scalar != "0") {
    parts.emplace_back("activations");
    if (layers->integer(1, kMaxLayers) + 1 < job.flags.count({"num-layers"}, 0)) {
      job.unmodelled.emplace_back("--cpu-offloading-num-layers for only some layers (taken as all)");
    }
  }
  if (!parts.empty()) job.imply("plan.offload", "optimizer-cpu-offload", boost::join(parts, ","), true);
}

}  // namespace

void read_megatron_plan(MegatronJob& job) {
  Flags& flags = job.flags;
  job.take("plan.micro_batch", {"micro-batch-size"});
  job.take("plan.tp", {"tensor-model-parallel-size", "model-parallel-size"}, "1");
  const auto tp = flags.find({"tensor-model-parallel-size", "model-parallel-size"});
  const bool has_tp = tp && tp->scalar != "1";  // without it, Megatron switches these two off
  job.imply("plan.sp", "sequence-parallel", flags.has({"sequence-parallel"}) && has_tp, false);
  if (flags.has({"tp-comm-overlap", "use-ascend-mc2", "use-mc2", "use-ascend-coc"}) && has_tp) {
    job.imply("plan.overlap_tp", "tp-comm-overlap", true, true);
  }
  job.take("plan.ep", {"expert-model-parallel-size", "moe-expert-parallel-size"});
  const auto expert_tp = flags.find({"expert-tensor-parallel-size"});
  if (expert_tp && expert_tp->scalar != (tp ? tp->scalar : "1")) {
    job.unmodelled.emplace_back("--expert-tensor-parallel-size unlike the tensor parallel size");
  }
  if (flags.has({"use-tp-pp-dp-mapping"})) job.imply("plan.order", "use-tp-pp-dp-mapping", "tp,cp,pp,dp", true);
  read_context(job);
  read_pipeline(job);
  read_recompute(job);
  read_data_parallelism(job);
  read_kernels(job);
  read_offload(job);
}

}  // namespace shardlab::import
