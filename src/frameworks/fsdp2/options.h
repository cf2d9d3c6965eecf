// What the trainers that run Hugging Face models under FSDP2 share, each under its own names.
#pragma once

#include "frameworks/job_format.h"

namespace shardlab::frameworks {

struct Fsdp2Names {
  Spellings micro_batch;
  Spellings accumulation;  ///< empty where the global batch is an option of its own
  Spellings shard_size;    ///< a count of cards, or auto
  Spellings reshards;
  Spellings weights_dtype;
  Spellings reduce_dtype;
  Spellings offload;
  Spellings prefetch;
};

/// `usual_dtype` is that of the gathered weights and of the reduction where the job names none.
void read_fsdp2(OptionJob& job, const Fsdp2Names& names, const std::string& usual_dtype);
void write_fsdp2(JobEdit& edit, const Fsdp2Names& names, const Scenario& scenario, const KeySet& keys);
std::optional<std::string> fsdp2_fault(const Scenario& scenario);

/// A step's batch is that of the job's own plan, so that another plan trains on the same one.
void claim_accumulated_batch(OptionJob& job, const Spellings& micro_batch, const Spellings& accumulation);
/// Full recompute, of the layers that these patterns name: all with {*}, or a range such as {0-9}.
void claim_recomputed_layers(const Value& source, const Names& patterns, Claims& claims);
/// The items of a list of modules, in a file or on a command line.
Names modules_in(OptionJob& job, const Spellings& list);
/// Norms and rotations run as the card's fused kernels, or as plain PyTorch.
void claim_fused_norms(const Value& source, bool is_fused, Claims& claims);
/// If the path names no model, as a placeholder does not, the name of the job's file may.
void claim_model_or_files_name(OptionJob& job, const Spellings& path);
/// The recipe of an option that quantises the GEMMs.
void read_mx_recipe(OptionJob& job, const Spellings& recipe, const Spellings& gathers_in_fp8);
void read_lr_schedule(OptionJob& job, const Spellings& style, const std::string& usual_style,
                      const Spellings& warmup_share, double usual_share);

}  // namespace shardlab::frameworks
