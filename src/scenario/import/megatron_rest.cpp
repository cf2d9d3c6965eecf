// The options of Megatron that no key stands for: those that cost time or memory, and those that do not.
#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "scenario/import/megatron.h"
#include "scenario/import/shell_words.h"

namespace shardlab::import {
namespace {

/// A pattern, and after = the values that ask for nothing.
constexpr const char* kCostly =
    "fp8 fp8-format fp8-param-gather fp4 fp4-format lora-r lora-target-modules mtp-num-layers=0 rampup-batch-size "
    "optimizer=adam|adamw reuse-fp32-param swap-attention noop-layers schedules-method use-nanopipe "
    "recompute-activation-function recompute-norm recompute-modules=core_attn|['core_attn'] recompute-in-* "
    "adaptive-recompute-device-swap memory-fragmentation distribute-saved-activations partition-activations "
    "checkpoint-in-cpu moe-layer-recompute moe-expert-capacity-factor moe-token-dispatcher-type=alltoall|alltoall_seq "
    "moe-alltoall-overlap-comm moe-allgather-overlap-comm moe-fb-overlap moe-zero-memory=disable moe-tp-extend-ep "
    "moe-enable-deepep overlap-moe-expert-parallel-comm optimizer-offload-fraction=1|1.0 fp32-residual-connection "
    "fp16-lm-cross-entropy exp-avg-dtype=fp32|torch.float32 exp-avg-sq-dtype=fp32|torch.float32 "
    "main-grads-dtype=fp32|torch.float32 main-params-dtype=fp32|torch.float32 empty-unused-memory-level=0 "
    "enable-cuda-graph cuda-graph-impl=none deterministic-mode use-deter-comp variable-seq-lengths "
    "no-pad-to-seq-lengths "
    "reset-attention-mask defer-embedding-wgrad-compute delay-wgrad-compute ddp-num-buckets tp-2d squared-relu "
    "fine-grained-activation-offloading use-cp-send-recv-overlap rotary-percent=1|1.0 no-overlap-p2p-communication "
    "microbatch-group-size-per-virtual-pipeline-stage stage=pt|sft post-norm step-batch-size-schedule "
    "use-varlen-dataset attention-output-gate moe-latent-size o2-optimizer o2-gradient qlora";

constexpr const char* kHarmless =
    "fp8-* log-* *-log-* no-log-* tensorboard-* wandb-* *save* load load-* *-load *-load-* *ckpt* *-checkpoint "
    "auto-detect-* eval-* exit-* "
    "profile* timing-* *data* *-path *-dir *-file tokenizer-* tiktoken-* split seed num-workers *mmap* lr-* min-lr "
    "decoupled-* *weight-decay* override-* use-checkpoint-* distributed-* DDP-impl finetune use-mcore-models "
    "use-legacy-models spec max-position-embeddings rotary-* rope-* no-position-embedding no-shared-storage "
    "no-*-fusion use-fused-* *gemm-gradient-accumulation-fusion attention-softmax-in-fp32 apply-* no-query-key-* "
    "no-persist-layer-norm no-async-tensor-model-parallel-allreduce moe-router-* moe-*-coeff moe-grouped-gemm "
    "moe-permut* norm-topk-prob manual-gc* calculate-per-token-loss cross-entropy-fusion-impl eod-mask-loss "
    "reset-position-ids no-check-* check-* use-cpu-initialization init-* prompt-type is-instruction-* train-tokens "
    "no-create-attention-mask-* use-precision-aware-optimizer deepspeed deepspeed-activation-checkpointing "
    "no-pipeline-parallel no-one-logger local-rank skip-bias-add attention-mask-type no-barrier-* qk-layernorm";

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

void read_megatron_rest(MegatronJob& job, bool lists_unfamiliar) {
  if (job.flags.find({"deepspeed-config"})) {
    job.claims.notes.emplace_back("the file that --deepspeed_config names counts only if it is passed as well");
  }
  const Names costly = split_at_spaces(kCostly);
  const Names harmless = split_at_spaces(kHarmless);
  const bool has_experts = job.flags.find({"num-experts"}).has_value();
  Names unfamiliar;
  for (const auto& option : job.flags.unread()) {
    const std::string& name = option.first;
    const std::string& value = option.second;
    if (name.starts_with("moe-") && !has_experts) continue;
    const auto row = std::ranges::find_if(
        costly, [&](const std::string& entry) { return matches(entry.substr(0, entry.find('=')), name); });
    if (row != costly.end()) {
      const std::size_t equals = row->find('=');
      const std::string neutral = equals == std::string::npos ? "" : "|" + row->substr(equals + 1) + "|";
      if (neutral.find("|" + value + "|") != std::string::npos) continue;
      job.unmodelled.push_back(printable("--" + name + (value.empty() ? "" : " " + value)));
    } else if (std::ranges::none_of(harmless, [&](const std::string& pattern) { return matches(pattern, name); })) {
      unfamiliar.push_back(printable("--" + name));
    }
  }
  if (!lists_unfamiliar || unfamiliar.empty()) return;
  job.claims.notes.push_back(fmt::format("{} has options that are unfamiliar and not modelled: {}",
                                         printable(job.flags.place("").origin), boost::join(unfamiliar, ", ")));
}

}  // namespace shardlab::import
