#include <algorithm>
#include <cmath>
#include <numeric>

#include "frameworks/megatron/import.h"
#include "frameworks/shell/unknown.h"

namespace shardlab::import {
namespace {

constexpr int64_t kMostSteps = 1'000'000'000;
constexpr int64_t kMostSize = 1 << 20;

/// With none given, it is a micro-batch for each replica of the script's own plan, and another plan keeps it.
void read_batch(MegatronJob& job) {
  if (const auto batch = job.flags.find({"global-batch-size"})) return job.claims.add("train.global_batch", *batch);
  // An option that gives what the script leaves unknown completes its plan, and does not change it.
  const auto size_of = [&](const char* key) -> std::optional<int64_t> {
    const auto claim = std::ranges::find(job.claims.claims, key, &Claim::key);
    if (claim == job.claims.claims.end()) return 1;
    return is_unknown(claim->setting.scalar) ? std::nullopt : std::optional(claim->setting.integer(1, kMostSize));
  };
  job.claims.derive("train.global_batch", job.flags.place("global-batch-size"), Basis::by_default,
                    [micro_batch = size_of("plan.micro_batch"), tp = size_of("plan.tp"), cp = size_of("plan.cp"),
                     pp = size_of("plan.pp")](const Scenario& s) {
                      const Plan& plan = s.plan;
                      const int64_t split = tp.value_or(plan.tp) * cp.value_or(plan.cp) * pp.value_or(plan.pp);
                      const int64_t own =
                          micro_batch.value_or(plan.micro_batch) * std::max<int64_t>(1, s.cluster.cards / split);
                      return std::lcm(own, int64_t{plan.micro_batch} * std::max(1, s.replicas()));
                    });
}

void read_precision(MegatronJob& job) {
  Flags& flags = job.flags;
  const bool bf16 = flags.has({"bf16"});
  const bool fp16 = flags.has({"fp16"});
  if (bf16 && fp16) Claims::with_text(flags.place("fp16"), true).reject("--bf16 is given too; keep one");
  const std::string half = fp16 ? "fp16" : "bf16";
  job.imply("precision.dtype", half, bf16 || fp16 ? half : "fp32", bf16 || fp16);
  const bool in_fp32 = flags.has({"accumulate-allreduce-grads-in-fp32"});
  const bool in_bf16 = flags.has({"grad-reduce-in-bf16"});
  job.imply("precision.grad_dtype", in_bf16 ? "grad-reduce-in-bf16" : "accumulate-allreduce-grads-in-fp32",
            (bf16 ? !in_bf16 : in_fp32) ? "fp32" : "same", false);
  // These count only under fp16, which an option may still ask for.
  job.take("precision.loss_scale", {"loss-scale"});
  job.take("precision.loss_scale.initial", {"initial-loss-scale"});
  job.take("precision.loss_scale.min", {"min-loss-scale"});
  job.take("precision.loss_scale.window", {"loss-scale-window"});
  job.take("precision.loss_scale.hysteresis", {"hysteresis"});
}

void read_dropout(MegatronJob& job) {
  for (const auto& [key, name] : {std::pair{"profile.memory.attention_dropout", "attention-dropout"},
                                  {"profile.memory.hidden_dropout", "hidden-dropout"}}) {
    const auto rate = job.flags.find({name});
    if (rate && is_unknown(rate->scalar)) {
      job.claims.add(key, *rate);
    } else {
      job.imply(key, name, !rate || rate->number(0, 1) > 0, rate.has_value());
    }
  }
}

/// The option in steps, or else its twin in samples.
void read_steps(MegatronJob& job, const std::string& key, std::string_view steps, std::string_view samples) {
  const auto count = job.flags.find({samples});
  if (!count || job.flags.find({steps}).value_or(Claims::with_text({}, 0)).scalar != "0") return job.take(key, {steps});
  if (is_unknown(count->scalar)) return job.claims.add(key, *count);
  job.claims.derive(key, *count, Basis::by_default, [value = *count](const Scenario& s) {
    const int64_t whole = value.integer(0, int64_t{1} << 53) / s.train.global_batch;
    return whole == 0 ? std::nullopt : std::optional(std::min(whole, kMostSteps));
  });
}

void read_schedule(MegatronJob& job) {
  Flags& flags = job.flags;
  read_steps(job, "train.steps", "train-iters", "train-samples");
  if (const auto share = flags.find({"lr-warmup-fraction"}); share && !is_unknown(share->scalar)) {
    const auto decay = flags.find({"lr-decay-iters"});
    job.claims.derive("train.warmup_steps", *share, Basis::by_default, [decay, value = *share](const Scenario& s) {
      const int64_t steps = decay && !is_unknown(decay->scalar) ? decay->integer(0, kMostSteps) : s.train.steps;
      return std::llround(value.number(0, 1) * static_cast<double>(steps));
    });
  } else {
    read_steps(job, "train.warmup_steps", "lr-warmup-iters", "lr-warmup-samples");
  }
  const auto style = flags.find({"lr-decay-style"});
  if (style && !is_unknown(style->scalar) &&
      std::ranges::count(Names{"constant", "linear", "cosine"}, style->scalar) == 0) {
    job.leave_out("lr-decay-style", Difference::other_values, "is a schedule that is taken as constant");
  } else {
    job.take("train.lr_schedule", {"lr-decay-style"}, "linear");
  }
}

void read_optimizer(MegatronJob& job) {
  job.take("train.lr", {"lr"});
  job.take("train.eps", {"adam-eps"}, "1e-8");
  job.take("train.weight_decay", {"weight-decay"}, "0.01");
  job.take("train.clip", {"clip-grad"}, "1");
  job.take("train.seed", {"seed"}, "1234");
  Value betas = job.flags.place("adam-beta1");
  betas.kind = Value::Kind::list;
  for (const auto& [name, if_absent] : {std::pair{"adam-beta1", 0.9}, {"adam-beta2", 0.999}}) {
    betas.children.push_back(job.flags.find({name}).value_or(Claims::with_text(betas, if_absent)));
    if (is_unknown(betas.children.back().scalar)) return job.claims.add("train.betas", betas.children.back());
  }
  job.claims.add("train.betas", betas,
                 job.flags.find({"adam-beta1", "adam-beta2"}) ? Basis::written : Basis::by_default);
}

}  // namespace

void read_megatron_training(MegatronJob& job) {
  job.take("train.seq", {"seq-length", "encoder-seq-length"});
  read_batch(job);
  read_precision(job);
  read_dropout(job);
  read_schedule(job);
  read_optimizer(job);
}

}  // namespace shardlab::import
