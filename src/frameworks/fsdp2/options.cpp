#include "frameworks/fsdp2/options.h"

#include "core/lists.h"
#include "scenario/files/model_names.h"
#include "scenario/files/model_source.h"
#include "scenario/loading/unknown.h"
#include "scenario/rules/launches.h"

namespace shardlab::frameworks {
namespace {

std::string short_dtype(OptionJob& job, const Spellings& names, const std::string& usual) {
  const Value* value = job.known(names);
  const Names dtypes = {"bf16", "fp16", "fp32", "bfloat16", "float16", "float32"};
  return value == nullptr ? usual : dtypes[value->choice(dtypes) % 3];
}

void read_shard_size(OptionJob& job, const Spellings& names) {
  if (job.word(names, "auto") == "auto") return;
  const Value size = job.place_of(names);
  if (job.place.line == 0) job.claims.add("cluster.cards", size, Basis::by_default);
  const Claim* own = job.launch.find("cluster.cards");
  // A size that is all the job's own cards follows another count of them.
  if (own == nullptr || own->setting.scalar == size.scalar) return;
  job.claims.derive("plan.shard_group", size, Basis::written, [cards = job.count(names, 1)](const Scenario& s) {
    return cards != s.cluster.cards ? std::optional(cards) : std::nullopt;
  });
}

}  // namespace

void read_fsdp2(OptionJob& job, const Fsdp2Names& names, const std::string& usual_dtype) {
  job.claims.add("plan.framework", {.path = "the kind of options", .origin = job.place.origin}, "fsdp2",
                 Basis::by_default);
  job.imply("plan.zero", names.reshards, job.flag(names.reshards, true) ? "3" : "2");
  read_shard_size(job, names.shard_size);
  const std::string dtype = short_dtype(job, names.weights_dtype, usual_dtype);
  job.imply("precision.dtype", names.weights_dtype, dtype);
  // The shards of the gradients are fp32, whatever they travel in.
  if (short_dtype(job, names.reduce_dtype, "fp32") != "fp32")
    job.claims.leave_out(job.place_of(names.reduce_dtype), Difference::faster, "reduces the gradients in 16 bits");
  if (job.flag(names.offload)) job.imply("plan.offload", names.offload, "optimizer,weights");
  if (const int64_t ahead = job.count(names.prefetch, 1, 0); ahead > 1)
    job.imply("plan.prefetch", names.prefetch, std::to_string(ahead));
  job.claims.follow_plan("load.weights", job.place, [](const Scenario&) { return "sharded"; });
  if (!names.accumulation.empty()) claim_accumulated_batch(job, names.micro_batch, names.accumulation);
}

void write_fsdp2(JobEdit& edit, const Fsdp2Names& names, const Scenario& scenario, const KeySet& keys) {
  const Plan& plan = scenario.plan;
  if (keys.contains("plan.zero")) edit.set(names.reshards, plan.zero == 3);
  if (has_any_of(keys, "plan.shard_group cluster.cards") &&
      (plan.shard_group || number_in(edit.value(names.shard_size).value_or(""))))
    edit.set(names.shard_size, plan.shard_group.value_or(scenario.cluster.cards));
  if (keys.contains("plan.offload") && !names.offload.empty())
    edit.set_unless(names.offload, plan.offload.weights, false);
  if (keys.contains("precision.dtype")) edit.set(names.weights_dtype, name_of(scenario.precision.dtype));
  if (has_any_of(keys, "plan.micro_batch plan.cp train.global_batch") && !names.accumulation.empty())
    edit.set_unless(names.accumulation, scenario.micro_batches(), 1);
}

std::optional<std::string> fsdp2_fault(const Scenario& scenario) {
  const Plan& plan = scenario.plan;
  return first_broken({
      {plan.zero < 2, "weights that are not sharded"},
      {plan.shard_group.value_or(plan.ep) % plan.ep != 0, "groups of experts that do not divide the shard group"},
      {plan.pp > 1 || plan.tp > 1, "a pipeline or tensor parallelism"},
      {plan.recompute == Recompute::selective ||
           (plan.recompute_layers && !scenario.imported.contains("plan.recompute_layers")),
       "recompute of only a part of the layers"},
      {plan.offload.optimizer != plan.offload.weights, "offload of the optimizer or the weights alone"},
  });
}

void claim_accumulated_batch(OptionJob& job, const Spellings& micro_batch, const Spellings& accumulation) {
  const Claim* micro = job.claims.find("plan.micro_batch");
  const int64_t each =
      job.count(micro_batch, micro == nullptr ? 1 : micro->setting.integer(1, 1 << 24)) * job.count(accumulation, 1);
  const int64_t split = job.cards_in_replica();
  Value batch = job.place_of(accumulation);
  batch.path = "the micro-batch x its accumulation x replicas";
  job.claims.derive("train.global_batch", batch, Basis::written, [=](const Scenario& s) {
    return std::min<int64_t>(each, 1 << 25) * std::max<int64_t>(1, s.cluster.cards / split);
  });
}

Names modules_in(OptionJob& job, const Spellings& list) {
  const Value* given = job.known(list);
  return given == nullptr ? Names() : mapped(items_of(*given, " "), &Value::text);
}

void claim_recomputed_layers(const Value& source, const Names& patterns, Claims& claims) {
  claims.add("plan.recompute", source, "full");
  int64_t layers = 0;
  for (const std::string& pattern : patterns) {
    const std::string last = pattern.substr(pattern.rfind('.') + 1);
    const Names ends = words_in(last, "{-}");
    if (pattern.ends_with("layers.{*}")) return;
    if (!pattern.ends_with("layers." + last) || ends.empty() || !number_in(ends.front()) || !number_in(ends.back()))
      return claims.leave_out(source, Difference::more_memory, "recomputes only parts of the layers");
    const auto index = [&](const std::string& text) { return Claims::with_text(source, text).integer(0, kMaxLayers); };
    layers += std::max<int64_t>(0, index(ends.back()) - index(ends.front()) + 1);
  }
  claims.derive("plan.recompute_layers", source, Basis::written, [=](const Scenario& s) {
    return s.plan.recompute == Recompute::full && layers < s.model.layers ? std::optional(layers) : std::nullopt;
  });
}

void claim_fused_norms(const Value& source, bool is_fused, Claims& claims) {
  claims.add(is_fused ? "profile.memory.hidden_copies"_key : "profile.time.unfused_share"_key, source, is_fused ? 0 : 1,
             Basis::by_default);
}

void claim_model_or_files_name(OptionJob& job, const Spellings& path) {
  const Value* given = job.find(path);
  const auto is_found = [](const Value& named) {
    return !is_unknown(named.scalar) &&
           (locate(named) || find_model_preset({named, Layer::imported_file}) || cached_model(named.text()));
  };
  if (given != nullptr && is_found(*given)) return claim_model(job, *given);
  const std::filesystem::path file = job.documents.empty() ? job.place.origin : job.documents.front().file;
  const Names words = words_in(file.stem().string(), "_");
  for (auto first = words.begin(); first != words.end(); ++first) {
    const Value named = Claims::with_text(job.place_of(path), "./" + boost::join(Names(first, words.end()), "_"));
    if (!find_model_preset({named, Layer::imported_file})) continue;
    const std::string name = preset_named({named, Layer::imported_file}).name;
    job.claims.notes.push_back(
        fmt::format("{} gives no model that is known here, so {} is taken from the name of {}; --model chooses another",
                    named.place(), name, printable(file.filename().string())));
    return job.claims.add("model.from", named, name, Basis::by_default);
  }
  // Only --model, or the script that runs this file, can still give one.
  claim_model(job, given != nullptr ? *given : Claims::with_text(job.place_of(path), unknown("its script's options")));
}

void read_mx_recipe(OptionJob& job, const Spellings& recipe, const Spellings& gathers_in_fp8) {
  const bool gathers = job.flag(gathers_in_fp8, true);
  if (job.word(recipe).empty()) return;
  if (job.word(recipe) != "mxfp8")
    return job.claims.leave_out(job.place_of(recipe), Difference::other_job,
                                "quantises the GEMMs otherwise than to MXFP8");
  job.imply("precision.gemm", recipe, "fp8");
  job.imply("precision.fp8_scaling", recipe, "mx");
  job.imply("precision.fp8_format", recipe, "e4m3");
  if (gathers) job.claims.leave_out(job.place_of(recipe), Difference::faster, "gathers the weights in fp8");
}

void read_lr_schedule(OptionJob& job, const Spellings& style, const std::string& usual_style,
                      const Spellings& warmup_share, double usual_share) {
  const std::string shape = job.word(style, usual_style);
  const bool is_modelled = is_one_of(shape, {"constant", "linear", "cosine"});
  if (!is_modelled)
    job.claims.leave_out(job.place_of(style), Difference::other_values, "is a schedule that is taken as constant");
  job.imply("train.lr_schedule", style, is_modelled ? shape : "constant");
  job.claim_warmup_share(job.place_of(warmup_share), job.share(warmup_share, usual_share));
}

}  // namespace shardlab::frameworks
