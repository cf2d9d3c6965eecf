// Reads and writes the options of the batch, the precision, the optimizer and its schedule.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "frameworks/megatron/table.h"
#include "scenario/loading/unknown.h"
#include "scenario/text.h"

namespace shardlab::frameworks {
namespace {

constexpr int64_t kMostSteps = 1'000'000'000;
constexpr int64_t kMostSize = 1 << 20;

/// The default batch is a micro-batch for each replica of the script's own plan. Another plan keeps that batch.
void read_batch(MegatronJob& job) {
  if (job.claims.find("train.global_batch") != nullptr) return;
  // An option that gives what the script leaves unknown completes its plan, and does not change it.
  const auto size_of = [&](KeyName key) -> std::optional<int64_t> {
    const Claim* claim = job.claims.find(key);
    if (claim == nullptr) return 1;
    return is_unknown(claim->setting.scalar) ? std::nullopt : std::optional(claim->setting.integer(1, kMostSize));
  };
  job.claims.derive("train.global_batch", job.place("global-batch-size"), Basis::by_default,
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
  const bool bf16 = job.has({"bf16"});
  const bool fp16 = job.has({"fp16"});
  if (bf16 && fp16) Claims::with_text(job.place("fp16"), true).reject("--bf16 is given too; keep one");
  const std::string half = fp16 ? "fp16" : "bf16";
  job.imply("precision.dtype", half, bf16 || fp16 ? half : "fp32", bf16 || fp16);
  const bool in_fp32 = job.has({"accumulate-allreduce-grads-in-fp32"});
  const bool in_bf16 = job.has({"grad-reduce-in-bf16"});
  job.imply("precision.grad_dtype", in_bf16 ? "grad-reduce-in-bf16" : "accumulate-allreduce-grads-in-fp32",
            (bf16 ? !in_bf16 : in_fp32) ? "fp32" : "same", false);
}

/// A count of samples stands in for a count of steps that is absent or 0.
void read_sample_count(MegatronJob& job, KeyName key, std::string_view samples) {
  const auto count = job.find({samples});
  if (const Claim* steps = job.claims.find(key); !count || (steps != nullptr && steps->setting.scalar != "0")) return;
  job.claims.withdraw(key);
  if (is_unknown(count->scalar)) return job.claims.add(key, *count);
  job.claims.derive(key, *count, Basis::by_default, [value = *count](const Scenario& s) {
    const int64_t whole = value.integer(0, int64_t{1} << 53) / s.train.global_batch;
    return whole == 0 ? std::nullopt : std::optional(std::min(whole, kMostSteps));
  });
}

void read_schedule(MegatronJob& job) {
  read_sample_count(job, "train.steps", "train-samples");
  if (const auto share = job.find({"lr-warmup-fraction"}); share && !is_unknown(share->scalar)) {
    job.claims.withdraw("train.warmup_steps");
    const auto decay = job.find({"lr-decay-iters"});
    job.claims.derive("train.warmup_steps", *share, Basis::by_default, [decay, value = *share](const Scenario& s) {
      const int64_t steps = decay && !is_unknown(decay->scalar) ? decay->integer(0, kMostSteps) : s.train.steps;
      return std::llround(value.number(0, 1) * static_cast<double>(steps));
    });
  } else {
    read_sample_count(job, "train.warmup_steps", "lr-warmup-samples");
  }
  const auto style = job.find({"lr-decay-style"});
  if (style && !is_unknown(style->scalar) && !is_one_of(style->scalar, {"constant", "linear", "cosine"})) {
    job.leave_out("lr-decay-style", Difference::other_values, "is a schedule that is taken as constant");
    job.claims.withdraw("train.lr_schedule");
  }
}

void read_betas(MegatronJob& job) {
  Value betas = job.place("adam-beta1");
  betas.kind = Value::Kind::list;
  for (const auto& [name, if_absent] : {std::pair{"adam-beta1", 0.9}, {"adam-beta2", 0.999}}) {
    betas.children.push_back(job.find({name}).value_or(Claims::with_text(betas, if_absent)));
    if (is_unknown(betas.children.back().scalar)) return job.claims.add("train.betas", betas.children.back());
  }
  job.claims.add("train.betas", betas, job.find({"adam-beta1", "adam-beta2"}) ? Basis::written : Basis::by_default);
}

void write_dtypes(OptionWriter& w) {
  const Precision& precision = w.scenario.precision;
  w.add_if(precision.dtype != DType::fp32, std::string(name_of(precision.dtype)));
  w.add_if(precision.grad_dtype == DType::bf16, "grad-reduce-in-bf16");
  w.add_if(precision.dtype == DType::fp16 && precision.grad_dtype == DType::fp32, "accumulate-allreduce-grads-in-fp32");
}

void write_moments(OptionWriter& w) {
  if (w.scenario.precision.moment_dtype != DType::bf16) return;
  w.add_if(true, w.npu ? "o2-optimizer" : "use-precision-aware-optimizer");
  if (w.npu) return;
  for (const char* name : {"exp-avg-dtype", "exp-avg-sq-dtype"}) w.add(name, "bf16");
}

void write_betas(OptionWriter& w) {
  w.add("adam-beta1", w.scenario.train.beta1);
  w.add("adam-beta2", w.scenario.train.beta2);
}

void write_loss_scale(OptionWriter& w) {
  const LossScale& scale = w.scenario.precision.loss_scale;
  if (w.scenario.precision.dtype != DType::fp16) return;
  if (scale.rule == ScalerRule::fixed) return w.put("precision.loss_scale");
  w.put("precision.loss_scale.initial");
  if (scale.min > 0) w.put("precision.loss_scale.min");
  w.put("precision.loss_scale.window");
  w.put("precision.loss_scale.hysteresis");
}

void write_seed(OptionWriter& w) {
  if (w.scenario.train.seed > 0) w.put("train.seed");  // Megatron refuses 0
}

}  // namespace

void read_megatron_training(MegatronJob& job) {
  read_batch(job);
  read_precision(job);
  read_megatron_methods(job);
  read_schedule(job);
  read_betas(job);
}

GroupWriters training_writers() {
  return {{"precision.dtype"_key, write_dtypes},
          {"precision.moment_dtype"_key, write_moments},
          {"precision.loss_scale"_key, write_loss_scale},
          {"train.betas"_key, write_betas},
          {"train.seed"_key, write_seed}};
}

}  // namespace shardlab::frameworks
