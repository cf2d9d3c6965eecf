// Jobs under the Hugging Face Trainer, as claims. LLaMA-Factory, ms-swift and TRL add options to the Trainer's own, so
// one reader takes all four. Defaults are those of transformers 5.27, LLaMA-Factory 0.9.5, ms-swift 4.6 and TRL 1.21.
#pragma once

#include "frameworks/option_job.h"

namespace shardlab::frameworks {

enum class Tool { llamafactory, swift, trl, trainer };
enum class Method { lora, full, freeze };

inline const OptionList& trainer_options() { return option_list("trainer", "job"); }
inline Spellings trainer_names(KeyName key) { return trainer_options().row(key).spellings(); }

/// What runs the step. Megatron-SWIFT is ms-swift over Megatron, and LLaMA-Factory has both other kinds.
enum class Backend { trainer, megatron, v1 };

/// Under these prefixes a job's configs stand among its documents, for an edit.
inline constexpr const char* kDeepSpeedPrefix = "deepspeed config.";
inline constexpr const char* kAcceleratePrefix = "accelerate config.";
/// Among Scenario::switches, unless the job has no DeepSpeed config that an edit could change or choose.
inline constexpr const char* kEditsDeepSpeed = "a DeepSpeed config to edit";
inline constexpr const char* kEditsFsdp = "settings of FSDP to edit";
/// Among them if train.seq is half of the length that the job gives.
inline constexpr const char* kPacksPairs = "packs pairs";

struct TrainerJob : OptionJob {
  explicit TrainerJob(Tool its_tool = Tool::trainer, const Value& its_place = {});

  Tool tool;
  Backend backend = Backend::trainer;
  bool starts_ranks = false;      ///< the tool is its own launcher, and takes the count from its environment
  std::string options_file;       ///< the YAML or JSON file that holds the options, if one does
  std::vector<Value> accelerate;  ///< the settings of that launcher
  std::string accelerate_file;
  // What read_objective() finds
  bool has_pairs = false;
  bool disables_dropout = false;
  bool lacks_objective = false;
};

/// Whether a file without an extension is a command of LLaMA-Factory or ms-swift.
bool mentions_trainer_command(std::string_view text);
bool is_trainer(const ShellCommand& command);
bool is_trainer(const Value& document);
TrainerJob trainer_job(const ShellCommand& command, std::string_view script);
TrainerJob trainer_job(const Value& document, std::string_view text);

/// A file of LLaMA-Factory's may say in a comment that accelerate launches it, and with which config.
void adopt_commented_launch(TrainerJob& job, std::string_view text);

/// `deepspeed` is a config that the user passed beside the job, if any. It replaces the one that the job names.
Claims read_trainer(TrainerJob job, const Value* deepspeed);

/// The job's options that no key stands for.
Names options_without_keys(TrainerJob job, const Value* deepspeed);

void require_training(TrainerJob& job);
/// Records the options that nothing has read, unless they are harmless.
void read_trainer_rest(TrainerJob& job);

bool is_v1_document(const Value& document);
/// Gives a job of LLaMA-Factory v1 the names and the defaults that the rest of the reader knows.
void translate_v1(TrainerJob& job);
/// What v1 has no such names for.
void read_v1_rest(TrainerJob& job);
/// The fused kernels that LLaMA-Factory patches in. `auto` stands for all that Ascend has.
void claim_v1_kernels(const Value& source, const Names& kernels, Claims& claims);

/// Whether a job of LLaMA-Factory has settings that only its Megatron back ends take.
bool has_megatron_settings(const TrainerJob& job);
/// The plan, the precision and the optimizer of a job on Megatron.
void read_megatron_backend(TrainerJob& job);

/// The images of a sample, and InternVL's own options for its tower and its packing.
void read_images(TrainerJob& job);

void read_objective(TrainerJob& job);
void read_narrow_formats(TrainerJob& job, Method method);

Method method_of(TrainerJob& job);
void read_lora(TrainerJob& job, bool under_deepspeed);
void read_frozen(TrainerJob& job, Method method);

/// Whether the job's year has transformers 5, which loads a model in its checkpoint's dtype and not in fp32.
bool has_transformers_5(const Scenario& scenario);
void read_trainer_dtype(TrainerJob& job, bool under_deepspeed);
/// For a job without a DeepSpeed config: DDP, or FSDP.
void read_trainer_sharding(TrainerJob& job, Method method);
void read_trainer_loading(TrainerJob& job, Method method);

struct TrainerConfig {
  Value settings;
  std::string file;  ///< empty for a config that is inside the job, or a stock one that is not on this machine
};

/// The DeepSpeed config that the job runs under, or nothing.
std::optional<TrainerConfig> trainer_deepspeed(TrainerJob& job, const Value* passed);
/// The configs that come with the tool, by name.
std::map<std::string, Value> stock_configs(Tool tool);
/// Adds the config's claims to the job's, which stand for its "auto" values. Refuses a value that contradicts them.
void add_trainer_deepspeed(TrainerJob& job, const Value& config);

bool is_accelerate(const Value& document);

/// `settings` are a config's entries or the launcher's options; a later one replaces an earlier one.
void read_accelerate(const std::vector<Value>& settings, Claims& claims);

/// `mode` has the Trainer's words, such as "full_shard offload". A setting's name may start with "fsdp_".
void read_fsdp(const Value& mode, const std::vector<Value>& settings, Claims& claims);

}  // namespace shardlab::frameworks
