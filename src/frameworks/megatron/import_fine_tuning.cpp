// MindSpeed-LLM's adapters, and how the samples of a fine-tune are batched.
#include <boost/algorithm/string.hpp>

#include "frameworks/megatron/import.h"
#include "frameworks/megatron/table.h"

namespace shardlab::import {
namespace {

/// The targets are the switch: tasks/posttrain/lora/utils.py.
void read_lora(MegatronJob& job) {
  const auto modules = job.flags.known({"lora-target-modules"});
  if (!modules) {
    for (const char* name : {"lora-r", "lora-alpha"}) {
      if (job.is_log || !job.flags.find({name})) continue;
      return job.leave_out(name, Difference::other_job,
                           "makes no adapters without --lora-target-modules, so every weight would train");
    }
    return;
  }
  const std::string first_layer = job.is_gated() ? "gate,up" : "up";
  const std::map<std::string, std::string> projections = {
      {"linear_qkv", "q,k,v"},      {"linear_proj", "out"}, {"linear_fc1", first_layer},    {"linear_fc2", "down"},
      {"query_key_value", "q,k,v"}, {"dense", "out"},       {"dense_h_to_4h", first_layer}, {"dense_4h_to_h", "down"}};
  Names targets;
  for (const std::string& module : listed_words(modules->scalar)) {
    if (projections.contains(module)) {
      targets.push_back(projections.at(module));
    } else {
      job.leave_out("lora-target-modules", Difference::other_job,
                    fmt::format("names {}, which is none of a layer's four matrices", printable(module)));
    }
  }
  if (!targets.empty()) job.claims.add("train.lora.targets", *modules, boost::join(targets, ","));
  job.take("train.lora.rank", {"lora-r"}, "16");
  job.take("train.lora.alpha", {"lora-alpha"}, "32");
}

/// For a choice that changes nothing until the user gives the samples' lengths.
void batch_ragged_samples(MegatronJob& job, std::string_view name, const std::string& batching) {
  job.claims.derive_text("train.batching", job.flags.place(name), Basis::written,
                         [=](const Scenario& s) { return s.train.is_ragged() ? batching : ""; });
}

void read_batching(MegatronJob& job) {
  Flags& flags = job.flags;
  // Megatron's own attention kernels pass over the mask that --reset-attention-mask makes.
  for (const char* name : job.dialect == Dialect::mindspeed ? std::array{"reset-attention-mask", "neat-pack"}
                                                            : std::array{"sft", "dataloader-inter-document-masking"}) {
    if (flags.has({name})) return job.imply("train.batching", name, "pack", true);
  }
  if (flags.has({"pack"})) {
    job.leave_out("pack", Difference::slower, "lets packed samples attend to each other");
    return batch_ragged_samples(job, "pack", "pack");
  }
  if (!flags.has({"no-pad-to-seq-lengths", "variable-seq-lengths"})) {
    if (flags.has({"is-instruction-dataset"})) batch_ragged_samples(job, "is-instruction-dataset", "pad_to_seq");
    return;
  }
  const char* name = flags.has({"no-pad-to-seq-lengths"}) ? "no-pad-to-seq-lengths" : "variable-seq-lengths";
  if (!flags.has({"no-pad-to-seq-lengths"})) {
    // Pre-training has full sequences whatever the stages are ready for.
    if (flags.find({"stage"}).value_or(Value()).scalar != "sft" && !flags.has({"is-instruction-dataset"})) return;
    job.claims.notes.emplace_back(
        "--variable-seq-lengths is taken to leave samples short, as older MindSpeed-LLM does; newer releases pad them "
        "to --seq-length unless --no-pad-to-seq-lengths is given");
  }
  job.imply("train.batching", name, "pad", true);
  job.imply("train.lengths_unknown", name, true, true);
  job.take("train.pad_multiple", {"pad-to-multiple-of"}, "8");
}

}  // namespace

void read_megatron_fine_tuning(MegatronJob& job) {
  read_lora(job);
  read_batching(job);
}

}  // namespace shardlab::import
