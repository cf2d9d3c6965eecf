// Reads and writes the options of dropout, fp8, Muon and MindSpeed-LLM's DPO.
#include "frameworks/megatron/table.h"
#include "scenario/loading/unknown.h"

namespace shardlab::frameworks {
namespace {

// In the order of our own enumerators.
const Names& fp8_recipes() {
  static const Names names = {"tensorwise", "delayed", "blockwise", "mxfp8"};
  return names;
}

constexpr double kAdamsRms = 0.2;

void read_dropout(MegatronJob& job) {
  for (const auto& [key, name] : {std::pair{"profile.memory.attention_dropout"_key, "attention-dropout"},
                                  {"profile.memory.hidden_dropout"_key, "hidden-dropout"}}) {
    const auto rate = job.find({name});
    if (rate && is_unknown(rate->scalar)) {
      job.claims.add(key, *rate);
    } else {
      job.imply(key, name, !rate || rate->number(0, 1) > 0, rate.has_value());
    }
  }
  job.take("train.attention_dropout", {"attention-dropout"}, "0.1");
  for (const KeyName key : {"train.hidden_dropout"_key, "train.embedding_dropout"_key})
    job.take(key, {"hidden-dropout"}, "0.1");
}

void read_fp8(MegatronJob& job) {
  const std::string format = job.text_of("fp8-format", job.text_of("fp8"));
  const auto recipe = std::ranges::find(fp8_recipes(), job.text_of("fp8-recipe", "delayed"));
  if (!is_one_of(format, {"hybrid", "e4m3"})) return;
  job.accept({"fp8-format", "fp8"});
  if (recipe == fp8_recipes().end())
    return job.leave_out("fp8-recipe", Difference::other_job, "is none of tensorwise, delayed, blockwise and mxfp8");
  job.imply("precision.gemm", "fp8-format", "fp8", true);
  job.imply("precision.fp8_format", "fp8-format", format, true);
  job.imply("precision.fp8_scaling", "fp8-recipe",
            std::array{"tensor", "delayed", "block", "mx"}.at(recipe - fp8_recipes().begin()), true);
  if (*recipe == "delayed") {
    const bool remembers = job.choice("fp8-amax-compute-algo", {"most_recent", "max"}) == "max";
    job.imply("precision.fp8_history", "fp8-amax-history-len",
              remembers ? job.text_of("fp8-amax-history-len", "1") : "1", true);
  }
  // A weight and its transpose in fp8 then take the place of the 16-bit one.
  if (job.has({"fp8-param-gather"})) job.imply("profile.memory.fp8_weight_copies", "fp8-param-gather", 0, true);
  for (const char* name : {"first-last-layers-bf16", "no-fp8-wgrad"}) {
    if (job.has({name})) job.leave_out(name, Difference::slower, "keeps some GEMMs in 16 bits");
  }
  if (job.number({"fp8-margin"}, 0) != 0) job.leave_out("fp8-margin", Difference::other_values, "lowers fp8's scales");
}

void read_muon(MegatronJob& job) {
  if (!is_one_of(job.text_of("optimizer"), {"muon", "dist_muon"})) return;
  job.accept({"optimizer"});
  job.imply("train.optimizer", "optimizer", "muon", true);
  if (job.text_of("optimizer") == "dist_muon") {
    job.claims.withdraw("plan.zero");
    job.imply("plan.zero", "optimizer", 1, true);
  }
  job.take("train.muon_momentum", {"muon-momentum"}, job.dialect == Dialect::mindspeed ? "0.95" : "0.9");
  job.take("train.muon_steps", {"muon-num-ns-steps"}, "5");
  job.imply("train.muon_nesterov", "muon-nesterov", job.has({"muon-nesterov", "muon-use-nesterov"}), true);
  const std::string mode = job.text_of("muon-scale-mode", "spectral");
  const double extra = job.number({"muon-extra-scale-factor"}, 1);
  const bool matches_adam = mode == "spectral" && extra == kAdamsRms;
  job.imply("train.muon_scale", "muon-scale-mode",
            matches_adam         ? "match_rms_adamw"
            : mode == "spectral" ? "spectral"
                                 : "original",
            true);
  if (mode == "unit_rms_norm" || (extra != 1 && !matches_adam))
    job.leave_out("muon-scale-mode", Difference::other_values, "scales Muon's rate otherwise");
  if (job.text_of("muon-coefficient-type", "quintic") != "simple")
    job.leave_out("muon-coefficient-type", Difference::other_values,
                  "gives each Newton-Schulz step its own coefficients");
}

void read_dpo(MegatronJob& job) {
  if (job.text_of("stage") != "dpo") return;
  job.accept({"stage"});
  job.accept_switch({"is-pairwise-dataset"});
  job.imply("train.objective", "stage", "dpo", true);
  job.take("train.dpo_beta", {"dpo-beta"}, "0.1");
  job.take("train.dpo_smoothing", {"dpo-label-smoothing"}, "0");
  job.take("train.dpo_sft_loss", {"pref-ftx"}, "0");
  if (const std::string loss = job.text_of("dpo-loss-type", "sigmoid"); loss != "sigmoid")
    job.leave_out("dpo-loss-type", Difference::other_job, fmt::format("trains with the loss {}", printable(loss)));
  if (job.find({"ref-model"}))
    job.leave_out("ref-model", Difference::other_values, "takes the reference from other weights");
}

void write_dropout(OptionWriter& w) {
  w.add("attention-dropout", w.scenario.train.dropout.attention);
  w.add("hidden-dropout", w.scenario.train.dropout.hidden);
}

void write_fp8(OptionWriter& w) {
  const Fp8& fp8 = w.scenario.precision.fp8;
  if (!fp8.is_on) return;
  w.add("fp8-format", fp8.format == Fp8Format::hybrid ? "hybrid" : "e4m3");
  w.add("fp8-recipe", fp8_recipes()[static_cast<std::size_t>(fp8.scaling)]);
  w.add("transformer-impl", "transformer_engine");
  w.keep("fp8-param-gather");
  if (fp8.scaling != Fp8Scaling::delayed) return;
  w.add("fp8-amax-history-len", fp8.history);
  w.add("fp8-amax-compute-algo", "max");
}

void write_muon(OptionWriter& w) {
  if (w.scenario.train.optimizer != OptimizerKind::muon) return;
  const Muon& muon = w.scenario.train.muon;
  w.add("optimizer", "muon");
  w.add("muon-momentum", muon.momentum);
  w.add_if(muon.nesterov, "muon-nesterov");
  w.add("muon-num-ns-steps", muon.steps);
  w.add("muon-scale-mode", muon.scale == MuonScale::original ? "shape_scaling" : "spectral");
  if (muon.scale == MuonScale::match_rms_adamw) w.add("muon-extra-scale-factor", kAdamsRms);
  if (!w.has("optimizer")) w.add("muon-coefficient-type", "simple");
}

void write_dpo(OptionWriter& w) {
  const Train& train = w.scenario.train;
  if (!train.has_reference()) return w.has("stage") ? w.add("stage", "sft") : void();
  w.add("stage", "dpo");
  w.add_if(true, "is-pairwise-dataset");
  w.add("dpo-beta", train.preference.beta);
  if (train.preference.smoothing > 0) w.add("dpo-label-smoothing", train.preference.smoothing);
  if (train.preference.sft_loss > 0) w.add("pref-ftx", train.preference.sft_loss);
}

}  // namespace

void read_megatron_methods(MegatronJob& job) {
  read_dropout(job);
  read_fp8(job);
  read_muon(job);
  read_dpo(job);
}

GroupWriters method_writers() {
  return {{"train.attention_dropout"_key, write_dropout},
          {"precision.gemm"_key, write_fp8},
          {"train.optimizer"_key, write_muon},
          {"train.objective"_key, write_dpo}};
}

std::optional<std::string> method_obstacle(const Scenario& scenario, bool npu) {
  const Train& train = scenario.train;
  return first_broken({
      {train.has_pairs() && !(npu && train.has_reference()),
       npu ? "a loss over pairs other than DPO" : "a loss over pairs"},
      {train.optimizer == OptimizerKind::adamw_8bit, "8-bit Adam"},
      {train.optimizer == OptimizerKind::muon && scenario.precision.dtype == DType::fp16, "Muon in fp16"},
      {scenario.plan.update_in_backward, "an update within the backward pass"},
      {train.is_quantized() && train.lora->quantization != Quantization::nf4, "quantised weights other than nf4"},
      {train.is_quantized() && train.lora->quantizes_scales,
       "double quantisation; set train.lora.double_quantize to false"},
      {train.lora && train.lora->dropout > 0, "dropout in the adapters; set train.lora.dropout to 0"},
      {train.dropout.hidden != train.dropout.embedding, "a train.embedding_dropout other than train.hidden_dropout"},
  });
}

}  // namespace shardlab::frameworks
