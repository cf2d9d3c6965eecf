// The settings of a DeepSpeed config that no key stands for. The tables follow DeepSpeed 0.20.4's runtime/constants.py
// and its config classes, with the sections that older versions had.
#include <array>
#include <boost/algorithm/string.hpp>

#include "frameworks/deepspeed/import.h"
#include "frameworks/setting_kinds.h"

namespace shardlab::import {
namespace {

using D = Difference;

/// Sections and keys that cost nothing, or that only tune what the profile's figures stand for.
constexpr const char* kHarmless =
    "_* comment* remark* note* description steps_per_print wall_clock_breakdown dump_state memory_breakdown log "
    "log_level timers tensorboard wandb "
    "csv_monitor comet monitor_config comms_logger flops_profiler checkpoint datastates nebula aio "
    "dataloader_drop_last "
    "vocabulary_size disable_python_gc managed_gradient_accumulation zero_allow_untested_optimizer "
    "zero_force_ds_cpu_optimizer prescale_gradients gradient_predivide_factor gradient_allreduce_op auto_cast "
    "check_grad_overflow check_overflow immediate_grad_update keep_in_fp32_modules buffer_dtype round_robin_gradients "
    "*gather_16bit_weights_on_model_save *gather_fp16_weights_on_model_save ignore_unused_parameters "
    "load_from_fp32_weights elastic_checkpoint pipeline_loading_checkpoint override_module_apply compute_grad_norm "
    "log_trace_cache_warnings enable_sanity_checks parameter_alignment *model_persistence_threshold pin_memory "
    "cpu_offload_use_pin_memory nvme_path buffer_count buffer_size max_in_cpu pipeline_read pipeline_write fast_init "
    "cpuadam_cores_perc legacy_fusion tp_grain_size preset_model keep_module_on_host vocab_parallel_ce_backend profile "
    "number_checkpoints synchronize_checkpoint_boundary contiguous_memory_optimization";

constexpr auto kKinds = std::to_array<SettingKind>({
    {"zero_quantized_weights zero_quantized_gradients", D::faster, "sends its tensors in 8 or 4 bits"},
    {"tp_overlap_comm super_offload zenflow reflow", D::faster, "overlaps more of the step"},
    {"allgather_partitions=true reduce_scatter=true contiguous_gradients=true use_multi_rank_bucket_allreduce=true "
     "disable_allgather *use_all_reduce_for_fetch_params *allgather_sequential mics_hierarchical_params_gather "
     "*communication_data_type sparse_gradients use_data_before_expert_parallelism",
     D::other_time, "communicates in another way"},
    {"adam_w_mode=true bias_correction=true", D::other_values, "changes Adam's update"},
    {"ratio=1 retain_gpu_grad_partition_until_step", D::more_memory, "keeps a part of the offloaded state on the card"},
    {"leaf_module *module_granularity_threshold", D::more_memory, "gathers several modules at once"},
    {"memory_efficient_linear=true amsgrad", D::more_memory, "keeps more tensors"},
    {"*_master_weights_and_grads bf16_optimizer_states fp32_optimizer_states=true", D::less_memory,
     "keeps the optimizer's state in 16 bits"},
    {"partition_activations cpu_checkpointing", D::less_memory,
     "shards or offloads the activations that recompute keeps"},
    {"vocab_parallel_lm_head vocab_parallel_embedding", D::less_memory, "splits the vocabulary"},
    {"compile", D::less_memory, "compiles the model"},
    {"zero_quantized_nontrainable_weights weight_quantization quantize_training compression_training", D::other_job,
     "quantises the weights"},
    {"amp torch_autocast param_dtype", D::other_job, "mixes precisions in another way"},
    {"pipeline expert_parallel partition_config", D::other_job, "lays the model out in another way"},
    {"hybrid_engine autotuning elasticity data_efficiency curriculum_learning progressive_layer_drop sparse_attention "
     "eigenvalue",
     D::other_job, "changes what a step does"},
});

}  // namespace

void sort_deepspeed_rest(const Value& setting, const std::set<const Value*>& read, Claims& claims) {
  const bool is_section = setting.kind == Value::Kind::map;
  const Value* enabled = is_section ? setting.find("enabled") : nullptr;
  if (is_listed(kHarmless, setting.key) || (enabled != nullptr && is_off(*enabled))) return;
  // A schedule's settings shape only the learning rate.
  if (setting.key == "scheduler" || (!is_section && read.contains(&setting))) return;
  if (boost::iequals(setting.scalar, "auto") || leave_out_as_listed(kKinds, setting, claims)) return;
  if (is_section && (read.contains(&setting) || setting.key == "activation_checkpointing")) {
    for (const Value& entry : setting.entries()) sort_deepspeed_rest(entry, read, claims);
  } else if (!is_off(setting)) {
    leave_out_unfamiliar(setting,
                         {"zero_optimization", "stage", "overlap_comm", "reduce_bucket_size", "offload_optimizer",
                          "offload_param", "gradient_accumulation_steps", "gradient_clipping"},
                         claims);
  }
}

}  // namespace shardlab::import
