# The options of Megatron-LM and MindSpeed-LLM, by what each does to an answer. One that is not here is refused.
#
# Names come from megatron/training/arguments.py and its config classes, and from features_manager/ in MindSpeed and
# MindSpeed-LLM. docs/internals/options.md describes the sections and the columns.
#
# An option that is modelled only in some jobs, as --rotary-percent is beside a gated MLP, is also under `left_out`. That
# entry holds wherever no row or reader takes the option up.

megatron:  # MindSpeed-LLM has these too, unless they are newer than Megatron 0.12.1
  keys:
    - {key: model.hidden, names: hidden-size}
    - {key: model.heads, names: num-attention-heads}
    - {key: model.head_dim, names: kv-channels}
    - {key: model.tied, names: untie-embeddings-and-output-weights, if_given: false, default: true}
    - {key: model.qk_norm, names: qk-layernorm, if_given: true, default: false}
    # These two change neither time nor memory, and scripts often leave them unlike the model's config.
    - {key: model.norm_eps, names: norm-epsilon layernorm-epsilon, gives_way: true}
    - {key: model.init_std, names: init-method-std, gives_way: true}
    - {key: model.rope_theta, names: rotary-base rope-theta, default: 10000}
    - {key: model.mtp_layers, names: mtp-num-layers, off: 0}
    - {key: plan.tp, names: tensor-model-parallel-size model-parallel-size, default: 1}
    - {key: plan.pp, names: pipeline-model-parallel-size, default: 1}
    - {key: plan.cp, names: context-parallel-size ds-sequence-parallel-size, default: 1}
    - {key: plan.ep, names: expert-model-parallel-size moe-expert-parallel-size}
    - {key: plan.order, names: use-tp-pp-dp-mapping, if_given: "tp,cp,pp,dp"}
    - {key: plan.overlap_dp, names: overlap-grad-reduce, if_given: true, default: false}
    - {key: plan.bucket_elements, names: ddp-bucket-size}
    - {key: plan.micro_batch, names: micro-batch-size}
    - {key: profile.memory.loss_passes, names: cross-entropy-loss-fusion, if_given: 1}
    - {key: profile.memory.weight_gradients, names: no-gradient-accumulation-fusion, if_given: per_op}
    - {key: precision.loss_scale, names: loss-scale}
    - {key: precision.loss_scale.initial, names: initial-loss-scale}
    - {key: precision.loss_scale.min, names: min-loss-scale}
    - {key: precision.loss_scale.window, names: loss-scale-window}
    - {key: precision.loss_scale.hysteresis, names: hysteresis}
    - {key: train.seq, names: seq-length encoder-seq-length}
    - {key: train.global_batch, names: global-batch-size}
    - {key: train.steps, names: train-iters}
    - {key: train.lr, names: lr}
    - {key: train.lr_schedule, names: lr-decay-style, default: linear}
    - {key: train.warmup_steps, names: lr-warmup-iters}
    - {key: train.eps, names: adam-eps, default: 1e-8}
    - {key: train.weight_decay, names: weight-decay, default: 0.01}
    - {key: train.clip, names: clip-grad, default: 1}
    - {key: train.router_bias_rate, names: moe-router-bias-update-rate, default: 1e-3}
    - {key: train.mtp_loss, names: mtp-loss-scaling-factor, default: 0.1}
    - {key: train.seed, names: seed, default: 1234}
  modelled: >-
    account-for-embedding-in-pipeline-split account-for-loss-in-pipeline-split accumulate-allreduce-grads-in-fp32
    activations-checkpoint-method activations-checkpoint-num-layers adam-beta1 adam-beta2 add-qkv-bias attention-backend
    attention-dropout bf16 checkpoint-activations checkpoint-num-layers cp-comm-type cpu-offloading-num-layers
    cpu-optimizer data-parallel-sharding-strategy dataloader-inter-document-masking decoder-first-pipeline-num-layers
    decoder-last-pipeline-num-layers deepspeed-config disable-bias-linear encoder-num-layers expert-tensor-parallel-size
    ffn-hidden-size fp16 grad-reduce-in-bf16 group-query-attention hidden-dropout hierarchical-context-parallel-sizes
    kv-lora-rank linear-conv-kernel-dim linear-key-head-dim linear-num-key-heads linear-num-value-heads
    linear-value-head-dim lr-warmup-fraction lr-warmup-samples make-vocab-size-divisible-by max-position-embeddings
    merge-file moe-aux-loss-coeff moe-expert-capacity-factor moe-ffn-hidden-size moe-grouped-gemm moe-layer-freq
    moe-layer-recompute moe-pad-expert-input-to-capacity moe-permute-fusion moe-router-enable-expert-bias
    moe-router-group-topk moe-router-load-balancing-type moe-router-num-groups moe-router-pre-softmax moe-router-topk
    moe-router-topk-scaling-factor moe-shared-expert-gate moe-shared-expert-intermediate-size moe-shared-expert-overlap
    moe-token-dispatcher-type moe-token-drop-policy mscale mscale-all-dim no-bias-gelu-fusion no-bias-swiglu-fusion
    no-yarn-correction-range-round-to-int normalization num-distributed-optimizer-instances num-experts
    num-key-value-heads num-layers num-layers-per-virtual-pipeline-stage num-query-groups
    num-virtual-stages-per-pipeline-rank optimizer-cpu-offload overlap-moe-expert-parallel-comm overlap-param-gather
    padded-vocab-size pipeline-model-parallel-layout position-embedding-type q-lora-rank qk-head-dim qk-pos-emb-head-dim
    recompute-activations recompute-granularity recompute-method recompute-modules recompute-num-layers
    reset-attention-mask rope-scaling-factor rotary-scaling-factor sequence-parallel sft swiglu tokenizer-type topk
    tp-comm-overlap train-samples transformer-impl use-custom-fsdp use-distributed-optimizer use-flash-attn
    use-flash-attn-v2 use-megatron-fsdp use-rope-scaling use-rotary-position-embeddings use-torch-fsdp2 v-head-dim
    variable-seq-lengths vocab-size window-size yarn-beta-fast yarn-beta-slow yarn-correction-range-round-to-int
    yarn-original-max-position-embeddings zero-stage freeze-vision-projection img-h img-w max-num-tiles num-frames
    patch-dim pixel-shuffle recompute-vision use-thumbnail use-tiling
  harmless:
    logs and profiles: >-
      log-* no-log-* logging-level tensorboard-* wandb-* timing-log-* profile profile-* use-pytorch-profiler
      pytorch-profiler-* record-memory-history memory-snapshot-path record-shapes nvtx-ranges one-logger-* no-one-logger
      app-tag-* otel-* straggler-* disable-straggler-on-startup config-logger-dir moe-per-layer-logging
      moe-routing-trace-* flight-recorder-* no-barrier-with-level-1-timing run-workload-inspector-server
      dump-param-to-param-group-map throughput-window-size memory-keys runtime-time-unit modules-to-filter
      set-level-for-all-loggers
    checkpoints and restarts: >-
      save save-* no-save-* load load-* no-load-* finetune pretrained-checkpoint ckpt-* no-ckpt-* dist-ckpt-*
      use-dist-ckpt auto-detect-ckpt-format async-save async-strategy async-ckpt-* use-persistent-ckpt-worker
      non-persistent-* most-recent-k replication replication-* verify-integrity override-ckpt-iteration
      distrib-optim-fully-reshardable-mem-efficient no-strict-fsdp-dtensor-load *use-tokenizer-model-from-checkpoint-args
      exit-* adlr-autoresume* inprocess-* enable-ft-package calc-ft-timeouts ft-num-warmup-iters rerun-mode
      result-rejected-tracker-filename check-* no-check-for-nan-in-loss-and-grad enable-msc disable-msc
      moe-use-upcycling moe-upcycling-granularity gpu-sniff-test-interval error-injection-type iterations-to-skip
    data and tokenizer: >-
      data-path *-data-path data-args-path per-split-data-args-path per-dataset-sequences-path data-cache-path
      data-impl mock-data split dataloader-type dataloader-fast-cache-load dataloader-defer-npy-index-mmap num-workers
      no-mmap-bin-files mmap-warmup num-dataset-builder-threads *-cache-path mid-level-dataset-surplus no-data-sharding
      no-create-attention-mask-in-dataloader allow-ambiguous-pad-tokens eod-mask-loss reset-position-ids fim-*
      phase-transition-iterations tokenizer-* tiktoken-* null-tokenizer-* vocab-file special-tokens trust-remote-code
      chat-template use-gigatoken sft-tokenizer-prompt-format decoder-seq-length
    other programs than pretrain_gpt.py, and inference: >-
      bert-* biencoder-* dino-* ict-* indexer-batch-size indexer-log-interval retriever-* classes-fraction
      data-per-class-fraction embedding-path head-lr-mult iter-per-epoch mask-factor mask-prob mask-type num-channels
      num-classes output-bert-embeddings query-in-block-prob sample-rate short-seq-prob swin-backbone-type
      use-one-sent-docs vision-backbone-type vision-pretraining-type decode-only-cuda-graphs enable-chunked-prefill
      num-speculative-tokens use-legacy-static-engine use-same-sampling-seed-across-dp-ranks langrl-env-config
      refit-method gtp-*remat-nccl-ub gtp-remat-reduce-scatter-with-fp32-accumulation
    the multimodal example's data, checkpoints and image tags: >-
      prompt-path dataloader-save dataloader-seq-length dataloader-seed allow-missing-* image-tag-type use-tile-tags
      disable-vision-class-token force-system-message use-loss-scaling use-te online-evaluation-config eos-id
      use-area-weighted-aspect-ratio
    evaluation and inference: >-
      eval-* start-eval-at-iter full-validation multiple-validation-sets validation-set-names test-mode inference-*
      max-tokens-to-oom flash-decode
    learning rate, decay and first weights: >-
      lr-* min-lr decoupled-lr decoupled-min-lr *-weight-decay weight-decay-incr-style no-weight-decay-cond-type
      apply-wd-to-qk-layernorm *-opt-param-scheduler train-tokens init-method-xavier-uniform embedding-init-method-std
      init-model-with-meta-device use-cpu-initialization no-initialization data-parallel-random-init te-rng-tracker
      calculate-per-token-loss
    launch: >-
      distributed-backend distributed-timeout-* local-rank lazy-mpu-init nnodes nproc-per-node node-rank master-addr
      master-port disable-gloo-process-groups use-mcore-models use-legacy-models enable-experimental DDP-impl deepspeed
      deepspeed-activation-checkpointing no-pipeline-parallel manual-gc manual-gc-interval no-manual-gc-eval onnx-safe
    kernels that the profile's speeds stand for: >-
      no-masked-softmax-fusion no-bias-dropout-fusion no-rope-fusion no-persist-layer-norm no-gradient-reduce-div-fusion
      attention-softmax-in-fp32 apply-query-key-layer-scaling no-query-key-layer-scaling cross-entropy-fusion-impl
      no-async-tensor-model-parallel-allreduce moe-router-fusion moe-router-dtype disable-bf16-reduced-precision-matmul
      use-te-activation-func fused-residual-rmsnorm ddp-average-in-collective ddp-pad-buckets-for-high-nccl-busbw
      no-align-grad-reduce no-align-param-gather no-position-embedding no-clone-scatter-output-in-embedding
      no-scatter-gather-tensors-in-pipeline mla-down-proj-fusion moe-*-glu-interleave-size
    details of another option: >-
      fp8-* no-fp8-wgrad fp4-* first-last-layers-bf16 num-layers-at-*-in-bf16 keep-fp8-transpose-cache tp-only-amax-red
      reuse-grad-buf-for-mxfp8-param-ag muon-* lion-* sgd-momentum cache-mla-latents mamba-* dsa-* mhc-* mup-* qk-clip-*
      relative-attention-* rl-* grpo-* cuda-graph-* tp-comm-* no-tp-comm-* disable-tp-comm-* megatron-fsdp-* fsdp-*
      disable-symmetric-registration suggested-communication-unit-size moe-flex-dispatcher-* moe-deepep-* moe-hybridep-*
      moe-paged-stash-* moe-router-padding-for-* wgrad-deferral-limit offload-modules min-offloaded-tensor-size
      activation-offload-fraction no-pin-cpu-* use-torch-optimizer-for-cpu-offload kitchen-* logits-*
      sharp-enabled-group mtp-hybrid-override-pattern moe-router-quantile-balancing-ema
  left_out:
    # Another model
    - {options: multi-latent-attention, difference: other_job, does: gives latent attention to a model whose MLP has no gate}
    - {options: moe-latent-size, difference: other_job, does: runs the experts in a narrower space}
    - {options: is-hybrid-model hybrid-override-pattern hybrid-layer-pattern hybrid-attention-ratio=0.0 hybrid-mlp-ratio=0.0, difference: other_job, does: makes the model a Mamba hybrid}
    - {options: heterogeneous-layers-config-*, difference: other_job, does: gives the layers unlike shapes}
    - {options: experimental-attention-variant linear-attention-freq, difference: other_job, does: makes attention sparse or another linear kind than Gated DeltaNet}
    - {options: attention-output-gate, difference: other_job, does: gates attention in a model whose MLP has no gate}
    - {options: window-attn-skip-freq, difference: other_job, does: gives only some layers a sliding window}
    - {options: decoder-num-layers=0, difference: other_job, does: makes the model an encoder with a decoder}
    - {options: quick-geglu, difference: other_job, does: makes the MLP a gated GELU that is not gpt-oss's}
    - {options: mtp-num-layers=0, difference: other_job, does: predicts further tokens in a model whose MLP has no gate}
    - {options: mtp-use-repeated-layer mtp-detach-heads mtp-hsm mtp-standalone, difference: other_job, does: predicts further tokens in another way}
    - {options: enable-mhc-connections, difference: other_job, does: widens the residual stream with hyper-connections}
    - {options: language-model-type vision-model-type vision-pretraining freeze-LM freeze-ViT, difference: other_job, does: belongs to a vision-language model whose tower is neither InternViT nor CLIP}
    - options: spec=mindspeed_llm.tasks.models.spec.qwen3_spec,layer_spec|local
      difference: other_job
      does: builds the layers from code that is not read
    - {options: use-checkpoint-args use-mp-args-from-checkpoint-args yaml-cfg, difference: other_job, does: takes settings from a file that is not read}
    - {options: batch-size warmup, difference: other_job, does: is an old name at which Megatron stops}
    # Another objective, precision or layout
    - {options: fake-process-group, difference: other_job, does: runs no collectives}
    - {options: perform-rl-step, difference: other_job, does: trains by reinforcement}
    - {options: logits-load-dir logits-save-dir, difference: other_job, does: distils one model into another}
    - {options: skip-train freeze-all-layers, difference: other_job, does: leaves the layers untrained}
    - {options: fp8 fp8-format fp4 fp4-format use-kitchen kitchen-config-file kitchen-recipe-number te-precision-config-file, difference: other_job, does: quantises the GEMMs otherwise than to E4M3 and E5M2}
    - {options: optimizer=adam|adamw, difference: other_job, does: chooses an optimizer other than Adam and Muon}
    - {options: vocab-extra-ids=0, difference: other_job, does: adds tokens to the vocabulary}
    - {options: gtp-weight-remat-size=1 expert-gtp-weight-remat-size=1 hybrid-context-parallel enable-full-sharding-in-hsdp outer-dp-sharding-strategy=no_shard, difference: other_job, does: shards the job in another way}
    # Memory. Weights, gradients and Adam's state are at least 16 bytes for each parameter of a card's slice.
    - {options: use-precision-aware-optimizer, difference: less_memory, most_share: 0.125, does: keeps only the low half of each master weight}
    - {options: exp-avg-dtype=fp32|torch.float32 exp-avg-sq-dtype=fp32|torch.float32 main-params-dtype=fp32|torch.float32, difference: less_memory, most_share: 0.1875, does: narrows a part of the optimizer's state}
    - {options: main-grads-dtype=fp32|torch.float32, difference: less_memory, does: narrows the gradients}
    - {options: fp16-lm-cross-entropy, difference: less_memory, does: keeps the loss in 16 bits}
    - {options: distribute-saved-activations partition-activations, with: tensor-model-parallel-size, difference: less_memory, does: splits the inputs that recompute keeps}
    - {options: checkpoint-in-cpu fine-grained-activation-offloading cpu-offloading-weights moe-paged-stash, difference: less_memory, does: moves tensors out of the way until the backward pass}
    - {options: mlp-chunks-for-training=1, difference: less_memory, does: runs the MLP in pieces}
    - {options: optimizer-offload-fraction=1, difference: more_memory, does: leaves a part of the optimizer's state on the card}
    - {options: fp32-residual-connection output-logit-dtype, difference: more_memory, does: widens activations}
    - {options: squared-relu, difference: more_memory, does: saves the ReLU's output beside its square}
    - {options: enable-cuda-graph external-cuda-graph optimizer-cuda-graph cuda-graph-impl=none, difference: more_memory, does: replays graphs that keep their own memory}
    - {options: defer-embedding-wgrad-compute delay-wgrad-compute, difference: more_memory, does: keeps inputs until later weight gradients}
    - {options: overlap-dispatch-backward-with-experts-wgrad, with: num-experts, difference: more_memory, does: keeps more in flight to hide the experts' traffic}
    - {options: microbatch-group-size-per-virtual-pipeline-stage, with: pipeline-model-parallel-size, difference: more_memory, does: changes how many micro-batches are in flight}
    - {options: torch-fsdp2-no-reshard-after-forward, difference: more_memory, does: keeps the gathered weights until the backward pass}
    - {options: use-nccl-ub fsdp-double-buffer ddp-param-name-patterns-for-fp32-local-accumulation ddp-reduce-scatter-with-fp32-accumulation, difference: more_memory, does: keeps more buffers for collectives}
    # Time
    - {options: rampup-batch-size step-batch-size-schedule decrease-batch-size-if-needed, difference: other_time, does: changes the batch during the run}
    - {options: moe-expert-rank-capacity-factor, with: num-experts, difference: other_time, does: drops or pads the tokens of each card}
    - {options: moe-router-topk-limited-devices, with: num-experts, difference: other_time, does: routes each token to a few cards}
    - {options: moe-enable-deepep, with: num-experts, difference: other_job, does: asks for DeepEP without the flex dispatcher}
    - {options: create-all-gather-group no-use-layer-wise-param-layout ddp-num-buckets nccl-communicator-config-path use-sharp high-priority-stream-groups use-ring-exchange-p2p pipeline-model-parallel-comm-backend overlap-p2p-communication-warmup-flush, difference: other_time, does: tunes the collectives}
    - {options: overlap-param-gather-with-optimizer-step overlap-cpu-optimizer-d2h-h2d, difference: faster, does: hides transfers behind the update}
    - {options: no-overlap-p2p-communication, with: pipeline-model-parallel-size, difference: slower, does: makes interleaved stages wait for their sends}
    - {options: deterministic-mode batch-invariant-mode disable-jit-fuser export-force-local-attention, difference: slower, does: chooses slower kernels}
    - {options: empty-unused-memory-level=0 train-sync-interval, difference: slower, does: stops the card between steps}
    - {options: packing-seq-length packing-buffer-size, difference: other_job, does: packs samples of images}
    - {options: use-varlen-dataset, difference: faster, does: trains on shorter samples}
    # The loss alone
    - {options: moe-z-loss-coeff=0, with: num-experts, difference: other_values, does: adds a loss on the router}
    - options: >-
        moe-router-score-function=softmax moe-router-force-load-balancing moe-router-force-biased
        moe-input-jitter-eps moe-apply-probs-on-input
      with: num-experts
      difference: other_values
      does: changes how experts are chosen or weighted
    - {options: rotary-interleaved rotary-percent=1 rotary-seq-len-interpolation-factor rope-type=rope no-rope-freq mrope-section enable-gpt-oss, difference: other_values, does: changes the rotary positions}
    - {options: apply-layernorm-1p layernorm-zero-centered-gamma apply-residual-connection-post-layernorm qk-l2-norm, difference: other_values, does: changes the norms}
    - {options: softmax-type=vanilla softmax-scale qk-clip use-mup, difference: other_values, does: rescales attention}
    - {options: openai-gelu activation-func-clamp-value glu-linear-offset=0, difference: other_values, does: changes the activation function}

mindspeed:  # any of these makes a script MindSpeed's
  keys:
    - {key: model.window, names: sliding-window}
    - {key: model.score_scalar, names: query-pre-attn-scalar, off: 0, gives_way: true}
    - {key: model.scaled_embedding, names: input-embeds-norm, if_given: true}
    - {key: model.logit_cap, names: output-logit-softcapping, off: 0}
  modelled: >-
    add-dense-bias attention-mask-type attn-logit-softcapping beta-fast beta-slow coc-fused-kernel coc-mode
    coc-parallel-num context-parallel-algo cp-attention-mask-type cp-window-size dualpipev-dw-detach
    enable-recompute-layers-per-pp-rank first-k-dense-replace gelu-tanh high-freq-factor is-instruction-dataset
    long-factor long-mscale lora-alpha lora-r lora-target-modules loss-chunk-size loss-compute-mode low-freq-factor
    mla-fa-without-pad moe-alltoall-overlap-comm moe-fb-overlap moe-intermediate-size moe-zero-memory n-group
    n-shared-experts neat-pack no-pad-to-seq-lengths noop-layers norm-topk-prob num-layer-list o2-optimizer
    original-max-position-embeddings pack pad-to-multiple-of qk-nope-head-dim qk-rope-head-dim
    recompute-activation-function recompute-activation-function-num-layers recompute-in-advance recompute-norm
    recompute-norm-num-layers reuse-fp32-param rope-scaling-beta-fast rope-scaling-beta-slow rope-scaling-mscale
    rope-scaling-mscale-all-dim rope-scaling-original-max-position-embeddings routed-scaling-factor schedules-method
    seq-aux shape-order shared-expert-gate short-factor short-mscale swap-attention swap-optimizer swap-optimizer-times
    topk-group ulysses-degree-in-cp use-ascend-coc use-ascend-mc2 use-cp-send-recv-overlap
    use-fused-moe-token-permute-and-unpermute use-fused-rmsnorm use-fusion-attn-v2 use-mc2 use-triton-gdn
  harmless:
    logs and profiles: >-
      profile-export-type profile-level profile-data-simplification profile-with-* profile-record-shapes
      profile-save-path use-wandb op-cal-tflops async-log-allreduce print-expert-load
    checkpoints and restarts: >-
      model-type-hf enable-hf2mg-convert enable-mg2hf-convert only-convert-last-checkpoint mg-save-dir hf-save-dir
      hf-cfg-dir save-layer-by-layer save-lora-to-hf load-checkpoint-loosely no-shared-storage lora-load
      lora-ckpt-filter lora-register-forward-hook lora-modules-to-save ttp-* enable-hbmfault-repair enable-worker-reboot
      enable-elastic-training distributed-optimizer-no-replica
    data and tokenizer: >-
      handler-name tokenizer-name-or-path tokenizer-not-use-fast tokenizer-padding-side prompt-type prompt-type-path
      enable-thinking reasoning-effort drop-thinking workers n-subs no-shuffle padded-samples no-cut-token cut-max-seqlen
      full-shuffle-instruction-dataset dataset-additional-keys streaming hf-datasets-params datasets json-keys
      split-sentences keep-newlines interleave-probs mix-strategy dataset-dir overwrite-cache max-samples cache-dir
      map-keys script-data-dir append-eod pad-vocab-size-to reward-tokens output-prefix dataset-impl merge-group-keys
      enable-share-memory
    evaluation and inference: >-
      task task-data-path evaluation-batch-size greedy instruction-template no-chat-template eval-language
      max-eval-samples broadcast alternative-prompt origin-postprocess chain-of-thought top-p top-k temperature
      max-length max-new-tokens hf-chat-template add-eos-token use-kv-cache history-turns
    kernels that the profile's speeds stand for: >-
      use-fused-swiglu use-fused-rotary-pos-emb use-fused-ring-attention-update moe-permutation-async-comm
      gemm-gradient-accumulation-fusion sparse-mode pre-tockens next-tockens megatron-cp-in-bnsd
      kv-head-repeat-before-uly-alltoall skip-bias-add router-gating-in-fp32 topk-softmax-in-fp32
      moe-revert-type-after-topk rmsnorm-weight-in-fp32 init-norm-weight-in-fp32 disable-gloo-group hccl-slice-size
      param-and-grad-buffer-pad reset-bucket-group-order o2-gradient mla-mm-split longrope-freqs-type
    details of another option: >-
      rope-factor original-seq-len compress-rope-theta compress-ratios kv-compress max-batch-size
      apply-rope-no-in-complex o-groups o-lora-rank sliding-window-size index-* indexer-loss-coeff
      indexer-qk-quant-scheme scale-fmt use-fused-lightning-indexer* use-fused-sparse-flash-attention use-dsa-absorb
      no-use-sparse-c8-indexer hc-* use-triton-* use-fused-mhc dpo-* pref-ftx ref-model refer-model-iter lu-lora-lr*
      recompute-*-num-layers adaptive-cp-* attention-mask-on-cpu tp-x tp-y enable-*overlap-ag-with-matmul
      enable-overlap-matmul-with-rs context-parallel-cache-interval square-alibi-mask fill-neg-inf alibi-*
      qat-quant-block-size no-use-gmm-fp8 te-comparison-* te-gmm-mode fp8-reuse-quantized-weight qad-teacher-load
      no-qad-enable kl-* ema-decay aiqos-* auto-settings-* target-nnodes prof-file layerzero-config fsdp2-config-path
      expert-placement-freq *fine-grained-expert-placement* balanced-moe-hot-expert-num trans-hot-expert-group-num
      hccl-ep-group-buffer-adaptive-factor dim-model-base
  left_out:
    # Another model
    - {options: multi-head-latent-attention, difference: other_job, does: gives latent attention to a model whose MLP has no gate}
    - {options: shared-expert-gate-output-dimension=1, difference: other_job, does: gates each channel of the shared expert}
    - {options: mtp-spec, difference: other_job, does: builds the layers that predict further tokens from code that is not read}
    - {options: num-zero-experts=0 n-hash-layers=0, difference: other_job, does: adds experts that compute nothing or that a hash chooses}
    - {options: full-attention-interval=0, difference: other_job, does: gives Gated DeltaNet to a model whose MLP has no gate}
    - {options: enable-dsa-indexer use-sparse-flash-attn, difference: other_job, does: makes attention sparse}
    - {options: interleave-sliding-window, difference: other_job, does: gives a sliding window to every other layer of a model that is not Gemma 2's kind}
    - {options: cla-share-factor=1 share-kvstates, difference: other_job, does: shares keys and values between layers}
    - {options: post-norm, difference: other_job, does: adds two norms to each layer of a model that is not Gemma 2's kind}
    - {options: no-enable-linear-qkv fc-type, difference: other_job, does: gives a layer other projections}
    - {options: enable-mhc, difference: other_job, does: widens the residual stream with hyper-connections}
    # Another objective, precision or layout
    - {options: stage=pt|sft, difference: other_job, does: trains on an objective other than the next token and DPO}
    - {options: is-pairwise-dataset, difference: other_job, does: makes each sample a pair}
    - {options: qad-enable, difference: other_job, does: distils one model into another}
    - {options: qlora qat-scheme, difference: other_job, does: quantises the weights}
    - {options: lu-lora-final-layer-index, difference: other_job, does: trains adapters by a local rule}
    - {options: optimizer-selection=fused_adamw|fused_torch_adamw, difference: other_job, does: chooses an optimizer other than Adam}
    - {options: moe-tp-extend-ep, with: tensor-model-parallel-size, difference: other_job, does: deals whole experts over the tensor ranks without the alltoall_seq dispatcher}
    - options: >-
        tp-2d unaligned-linear layerzero dist-train layerwise-disaggregated-training use-nanopipe
        use-multiparameter-pipeline-model-parallel pipeline-num-transformer-layers
      difference: other_job
      does: shards the job in another way
    - {options: auto-settings automated-pipeline automated-pipeline-perf recompute-module-list, difference: other_job, does: lets MindSpeed choose the plan}
    - {options: optimization-level=2, difference: other_job, does: switches off some of MindSpeed's options}
    # Memory, with the bounds as above
    - {options: quant-states quant-grads compress-optimizer virtual-optimizer, difference: less_memory, does: packs or moves the optimizer's state}
    - {options: swap-modules=self_attention, difference: less_memory, does: swaps other modules than attention}
    - {options: swap-layer-input smart-swap adaptive-recompute-device-swap compress-activation compress-dense=disable, difference: less_memory, does: packs or moves saved tensors}
    - {options: recompute-in-bubble, difference: less_memory, does: recomputes while a stage is idle}
    - {options: moe-unperm2-mem-optim*, with: num-experts, difference: less_memory, does: recomputes parts of the experts}
    - {options: recompute-mla-up-proj mla-zero-memory recompute-mtp-norm recompute-mtp-layer, difference: less_memory, does: recomputes parts of a layer}
    - {options: mla-swap-core-attn-out, difference: less_memory, does: moves attention's output to the host}
    - {options: moe-zero-memory-num-layers, with: num-experts, difference: more_memory, does: recomputes the experts of only some layers}
    - {options: output-layer-slice-num=1, difference: less_memory, does: runs the head in pieces}
    - {options: mtp-mem-efficient-logits, difference: less_memory, does: frees the 16-bit logits early}
    - {options: memory-fragmentation, difference: less_memory, does: replaces the allocator}
    - {options: moe-allgather-overlap-comm, with: num-experts, difference: more_memory, does: keeps more in flight to hide the experts' traffic}
    - {options: balanced-moe-experts enable-expert-placement, with: num-experts, difference: more_memory, does: copies busy experts to other cards}
    - {options: output-logit-softcapping input-layernorm-in-fp32, difference: more_memory, does: saves more copies of activations}
    - {options: context-parallel-kv-cache-policy use-ulysses-allgather-kv, with: context-parallel-size, difference: more_memory, does: keeps other cards' keys and values}
    - {options: enable-high-availability, difference: more_memory, does: keeps a second copy of the optimizer's state}
    - {options: hccl-group-buffer hccl-group-buffer-adaptive, difference: more_memory, does: resizes HCCL's buffers}
    # Time
    - {options: ai-framework=pytorch, difference: other_time, does: runs the job on MindSpore and not PyTorch}
    - {options: lora-fusion, difference: faster, does: runs each adapter beside its layer's collectives}
    - {options: fix-sub-seq-length=-1|0, difference: faster, does: cuts each sequence into short samples}
    - {options: moe-alltoall-mc2, with: num-experts, difference: faster, does: fuses the experts' GEMMs with their traffic}
    - {options: mla-up-proj-tp-overlap, difference: faster, does: gathers the latents beside their GEMMs}
    - {options: padded-base-length=128 mla-fa-divide-qk enable-mla-absorb, difference: other_time, does: gives latent attention's kernel other shapes}
    - {options: hccl-op-mode aiqos optimize-send-recv-comm, difference: other_time, does: tunes the collectives}
    - {options: jit-compile, difference: other_time, does: compiles the kernels as it runs}
    - {options: npu-deterministic use-deter-comp npu-datadump, difference: slower, does: chooses slower kernels}
    # The loss alone
    - {options: moe-device-level-aux-loss-coeff=0 moe-comm-aux-loss-coeff=0 use-global-aux-loss, with: num-experts, difference: other_values, does: adds a loss on the router}
    - {options: fix-router input-jitter, with: num-experts, difference: other_values, does: changes how experts are chosen or weighted}
    - {options: use-glm-rope rope-scaling-type partial-rotary-factor=0|1 dynamic-factor=1, difference: other_values, does: changes the rotary positions}
    - {options: add-rmsnorm-offset no-post-layer-norm input-embeds-norm, difference: other_values, does: changes the norms}
    - {options: embedding-multiplier-scale=1 output-multiplier-scale scale-emb scale-depth query-pre-attn-scalar add-output-layer-bias enable-mla-scale-*, difference: other_values, does: rescales or shifts activations}
    - {options: swiglu-limit=0 geglu, difference: other_values, does: changes the activation function}

# Megatron's options that need NVIDIA's libraries, or that MindSpeed spells otherwise. NAME=VALUE is one value's.
nvidia_only: >-
  *cuda-graph* *yarn-* account-for-*-in-pipeline-split apply-layernorm-1p attention-backend attention-output-gate
  cp-comm-type cross-entropy-fusion-impl dataloader-inter-document-masking decoder-*-pipeline-num-layers
  disable-tp-comm-* experimental-attention-variant hierarchical-context-parallel-sizes linear-attention-freq
  linear-conv-kernel-dim moe-deepep-* moe-enable-deepep moe-flex-dispatcher-* moe-hybridep-* moe-router-fusion
  moe-router-load-balancing-type=global_aux_loss moe-shared-expert-gate moe-token-dispatcher-type=flex mscale
  mscale-all-dim nccl-communicator-config-path no-tp-comm-* optimizer-cpu-offload optimizer-offload-fraction
  overlap-cpu-optimizer-d2h-h2d overlap-moe-expert-parallel-comm pipeline-model-parallel-layout rope-type
  rotary-scaling-factor sft tp-comm-* use-nccl-ub use-precision-aware-optimizer use-rope-scaling use-sharp
  use-torch-optimizer-for-cpu-offload window-attn-skip-freq window-size

# The reverse, beside those of the section `mindspeed`.
ascend_only: >-
  mamba-chunk-size mamba-d-conv mamba-expand moe-router-load-balancing-type=*_greedy
  moe-router-load-balancing-type=*_topk moe-router-load-balancing-type=noaux_tc moe-router-load-balancing-type=pai_*
  moe-token-dispatcher-type=alltoall_seq transformer-impl variable-seq-lengths

# Common options that take no value, so that an unknown word after one may hold more options.
switches: >-
  no-* use-* enable-* disable-* *-fusion *-in-fp32 *-comm *-overlap *-to-tensorboard add-dense-bias
  add-output-layer-bias add-qkv-bias add-rmsnorm-offset apply-layernorm-1p apply-query-key-layer-scaling
  apply-rope-no-in-complex async-save auto-detect-ckpt-format calculate-per-token-loss checkpoint-activations
  coc-fused-kernel eod-mask-loss exit-on-missing-checkpoint finetune fix-router fp8-param-gather
  fp8-reuse-quantized-weight fsdp-db-use-persist-buf-on-alloc-fail fsdp-double-buffer fsdp-manual-registration gelu-tanh
  grad-reduce-in-bf16 group-query-attention index-share-for-mtp-iteration init-model-with-meta-device input-embeds-norm
  input-jitter is-instruction-dataset is-pairwise-dataset kv-compress kv-head-repeat-before-uly-alltoall
  log-num-zeros-in-grad log-params-norm log-progress log-throughput lora-ckpt-filter manual-gc
  megatron-fsdp-max-pool-double-buffer mla-fa-without-pad mla-mm-split mla-swap-core-attn-out mock-data moe-grouped-gemm
  moe-router-enable-expert-bias moe-router-pre-softmax moe-tp-extend-ep mtp-mem-efficient-logits neat-pack
  norm-topk-prob npu-deterministic o2-gradient o2-optimizer overlap-grad-reduce overlap-param-gather
  override-opt-param-scheduler pack padded-samples post-norm profile profile-record-shapes profile-with-cpu qk-layernorm
  quick-geglu recompute-activation-function recompute-activations recompute-in-advance recompute-mla-up-proj recompute-norm
  reset-attention-mask reset-position-ids reuse-fp32-param rotary-interleaved seq-aux sft shared-expert-gate
  squared-relu swap-attention swap-optimizer swiglu tokenizer-not-use-fast tp-2d trust-remote-code
  untie-embeddings-and-output-weights variable-seq-lengths

# The fields of Megatron's config classes, and MindSpeed-MM's, whose option is not the same name with dashes. An option
# after ! is a switch that is given when the field is false.
config_fields: >-
  add_bias_linear=!disable-bias-linear apply_rope_fusion=!no-rope-fusion align_grad_reduce=!no-align-grad-reduce
  align_param_gather=!no-align-param-gather bias_activation_fusion=!no-bias-swiglu-fusion
  bias_dropout_fusion=!no-bias-dropout-fusion gated_linear_unit=swiglu
  gradient_accumulation_fusion=!no-gradient-accumulation-fusion masked_softmax_fusion=!no-masked-softmax-fusion
  microbatch_group_size_per_vp_stage=microbatch-group-size-per-virtual-pipeline-stage num_moe_experts=num-experts
  overlap_p2p_comm=!no-overlap-p2p-communication pipeline_num_layers=num-layer-list
  share_embeddings_and_output_weights=!untie-embeddings-and-output-weights use_qk_norm=qk-layernorm
  virtual_pipeline_model_parallel_size=num-virtual-stages-per-pipeline-rank

# The fields that describe a language model. They are idle where it is built from a Hugging Face config.
shape_fields: >-
  num_layers hidden_size ffn_hidden_size num_attention_heads num_query_groups group_query_attention kv_channels
  vocab_size max_position_embeddings position_embedding_type rotary_* rope_* normalization swiglu gated_linear_unit
  add_*bias* qk_layernorm *embeddings_and_output_weights linear_* num_moe_experts moe_ffn_hidden_size moe_router_topk
  moe_router_pre_softmax moe_shared_expert_gate moe_shared_expert_intermediate_size

# Keys whose options an edit writes together, in the order of a new script. A group may depend on the keys of earlier
# ones. `replaces` has the options that an edit removes unless it writes them, beside those of the keys' rows.
groups:
  - keys: model.arch model.activation model.swiglu_limit
    replaces: >-
      swiglu gelu-tanh geglu quick-geglu glu-linear-offset activation-func-clamp-value normalization
      position-embedding-type use-rotary-position-embeddings
  - {keys: model.hidden}
  - keys: model.heads model.kv_heads model.head_dim
    replaces: group-query-attention num-query-groups num-key-value-heads
  - keys: model.ffn model.experts model.top_k model.dense_ffn model.shared_ffn
    replaces: num-experts moe-router-topk topk moe-intermediate-size n-shared-experts moe-shared-expert-intermediate-size
  - keys: >-
      model.normalize_top_k model.router.scores model.router.selection_bias model.router.groups model.router.top_groups
      model.router.group_rank_by model.router.scale train.balance_loss
    replaces: >-
      moe-router-pre-softmax norm-topk-prob moe-router-score-function moe-router-enable-expert-bias
      moe-router-num-groups n-group moe-router-group-topk topk-group moe-router-topk-scaling-factor routed-scaling-factor
      moe-router-load-balancing-type moe-aux-loss-coeff seq-aux
  - {keys: train.router_bias_rate}
  - {keys: model.vocab}
  - {keys: model.tied}
  - keys: model.qkv_bias model.attention_out_bias model.mlp_bias
    replaces: disable-bias-linear add-qkv-bias add-dense-bias
  - keys: >-
      model.qk_norm model.qk_norm_spans_heads model.attention_gate model.sinks model.output_norms model.shared_gate
      model.latent.kv_rank model.latent.q_rank model.latent.plain_dim model.latent.rope_dim model.latent.value_dim
    replaces: >-
      spec attention-output-gate no-enable-linear-qkv softmax-type post-norm shared-expert-gate moe-shared-expert-gate
      multi-latent-attention multi-head-latent-attention kv-lora-rank q-lora-rank qk-head-dim qk-nope-head-dim
      qk-pos-emb-head-dim qk-rope-head-dim v-head-dim
  - {keys: model.zero_centred_norms, replaces: add-rmsnorm-offset apply-layernorm-1p}
  - {keys: model.score_scalar}
  - {keys: model.scaled_embedding}
  - {keys: model.logit_cap}
  - {keys: model.mtp_layers}
  - {keys: train.mtp_loss}
  - {keys: model.window model.layer_types, replaces: sliding-window window-size interleave-sliding-window}
  - {keys: model.norm_eps}
  - {keys: model.init_std}
  - {keys: model.rope_theta}
  - keys: >-
      model.rope_scaling.factor model.rope_scaling.low_freq_factor model.rope_scaling.high_freq_factor
      model.rope_scaling.original_positions model.rope_scaling.type model.rope_scaling.beta_fast
      model.rope_scaling.beta_slow model.rope_scaling.truncate model.rope_scaling.mscale
      model.rope_scaling.mscale_all_dim model.rope_scaling.attention_factor model.rope_scaling.short_factor
      model.rope_scaling.long_factor
    replaces: >-
      use-rope-scaling rope-scaling-type rope-scaling-factor rotary-seq-len-interpolation-factor rope-type
      rotary-scaling-factor mscale mscale-all-dim yarn-original-max-position-embeddings yarn-beta-fast yarn-beta-slow
      no-yarn-correction-range-round-to-int rope-scaling-original-max-position-embeddings beta-fast beta-slow
      rope-scaling-beta-fast rope-scaling-beta-slow rope-scaling-mscale rope-scaling-mscale-all-dim short-factor
      long-factor short-mscale long-mscale
  - keys: model.rope_fraction model.rope_pairs
    replaces: rotary-percent partial-rotary-factor rotary-interleaved use-glm-rope
  - {keys: train.seq model.positions}
  - {keys: plan.tp, replaces: use-ascend-mc2 use-mc2 tp-comm-overlap}
  - {keys: plan.sp, replaces: sequence-parallel}
  - keys: plan.overlap_tp plan.overlap_pieces
    replaces: tp-comm-overlap use-ascend-mc2 use-mc2 use-ascend-coc coc-fused-kernel coc-parallel-num coc-mode
  - keys: plan.pp model.layers plan.vpp plan.stage_layers plan.schedule plan.defer_weight_gradients
    replaces: >-
      encoder-num-layers num-layers-per-virtual-pipeline-stage num-virtual-stages-per-pipeline-rank num-layer-list
      noop-layers decoder-first-pipeline-num-layers decoder-last-pipeline-num-layers pipeline-model-parallel-layout
      account-for-embedding-in-pipeline-split account-for-loss-in-pipeline-split schedules-method dualpipev-dw-detach
  - {keys: model.dense_layers, replaces: first-k-dense-replace moe-layer-freq}
  - keys: >-
      model.layer_types model.delta_net.key_heads model.delta_net.value_heads model.delta_net.key_dim
      model.delta_net.value_dim model.delta_net.taps
    replaces: >-
      window-attn-skip-freq experimental-attention-variant linear-attention-freq full-attention-interval
      linear-num-key-heads linear-num-value-heads linear-key-head-dim linear-value-head-dim linear-conv-kernel-dim
      mamba-d-conv use-triton-gdn
  - keys: plan.cp plan.cp_style plan.ulysses_degree plan.cp_window plan.cp_mask plan.cp_duplex
    replaces: >-
      context-parallel-algo cp-comm-type ulysses-degree-in-cp hierarchical-context-parallel-sizes cp-window-size
      attention-mask-type cp-attention-mask-type use-cp-send-recv-overlap
  - keys: >-
      plan.ep plan.dispatcher plan.etp plan.overlap_ep plan.overlap_micro_batches plan.expert_capacity plan.drop_policy
      plan.pad_to_capacity
    replaces: >-
      expert-tensor-parallel-size moe-tp-extend-ep moe-alltoall-overlap-comm moe-shared-expert-overlap moe-fb-overlap
      overlap-moe-expert-parallel-comm moe-expert-capacity-factor moe-token-drop-policy moe-pad-expert-input-to-capacity
      moe-enable-deepep moe-flex-dispatcher-backend
  - {keys: plan.latent_padding, replaces: mla-fa-without-pad}
  - {keys: plan.grouped_gemm, replaces: moe-grouped-gemm}
  - {keys: plan.fuse_permute, replaces: moe-permute-fusion use-fused-moe-token-permute-and-unpermute}
  - {keys: plan.order}
  - keys: plan.zero plan.overlap_dp
    replaces: >-
      use-distributed-optimizer overlap-grad-reduce overlap-param-gather reset-bucket-group-order use-torch-fsdp2
      use-custom-fsdp use-megatron-fsdp data-parallel-sharding-strategy
  - {keys: plan.shard_group, replaces: num-distributed-optimizer-instances}
  - {keys: plan.bucket_elements, replaces: ddp-num-buckets}
  - keys: plan.offload profile.memory.swap_batches
    replaces: swap-optimizer swap-optimizer-times optimizer-cpu-offload cpu-optimizer cpu-offloading-num-layers
  - {keys: plan.reuse_fp32_param, replaces: reuse-fp32-param}
  - {keys: plan.loss_chunk, replaces: loss-compute-mode loss-chunk-size}
  - keys: >-
      plan.recompute plan.recompute_layers plan.recompute_interval plan.recompute_in_advance plan.recompute_mlp
      plan.recompute_activation plan.recompute_norm plan.swap_attention plan.recompute_experts plan.recompute_latent
    replaces: >-
      recompute-granularity recompute-method recompute-num-layers recompute-activations checkpoint-activations
      activations-checkpoint-method activations-checkpoint-num-layers checkpoint-num-layers
      enable-recompute-layers-per-pp-rank recompute-in-advance swap-attention recompute-norm recompute-norm-num-layers
      recompute-activation-function recompute-activation-function-num-layers recompute-modules moe-layer-recompute
      moe-zero-memory moe-zero-memory-num-layers recompute-mla-up-proj mla-zero-memory
  - {keys: plan.flash, replaces: use-flash-attn use-flash-attn-v2 use-fusion-attn-v2}
  - keys: plan.fuse profile.memory.hidden_copies profile.memory.fused_swiglu
    replaces: use-fused-rmsnorm use-fused-swiglu no-bias-swiglu-fusion no-bias-gelu-fusion
  - {keys: profile.memory.loss_passes}
  - {keys: profile.memory.weight_gradients plan.fuse_accumulation}
  - {keys: plan.micro_batch}
  - {keys: train.global_batch}
  - keys: precision.dtype precision.grad_dtype
    replaces: bf16 fp16 grad-reduce-in-bf16 accumulate-allreduce-grads-in-fp32
  - {keys: precision.moment_dtype, replaces: o2-optimizer exp-avg-dtype exp-avg-sq-dtype}
  - keys: >-
      precision.loss_scale precision.loss_scale.initial precision.loss_scale.min precision.loss_scale.window
      precision.loss_scale.hysteresis
    replaces: loss-scale
  - {keys: train.steps}
  - {keys: train.lr}
  - {keys: train.lr_schedule}
  - {keys: train.warmup_steps, replaces: lr-warmup-fraction}
  - {keys: train.betas}
  - {keys: train.eps}
  - {keys: train.weight_decay}
  - {keys: train.clip}
  - {keys: train.seed}
  - {keys: train.attention_dropout train.hidden_dropout train.embedding_dropout}
  - keys: precision.gemm precision.fp8_format precision.fp8_scaling precision.fp8_history
    replaces: fp8-format fp8-recipe fp8-amax-history-len fp8-amax-compute-algo fp8-param-gather
  - keys: train.optimizer train.muon_momentum train.muon_scale train.muon_nesterov train.muon_steps
    replaces: optimizer muon-nesterov muon-extra-scale-factor
  - keys: train.objective train.dpo_beta train.dpo_smoothing train.dpo_sft_loss
    replaces: is-pairwise-dataset dpo-label-smoothing pref-ftx
  - keys: train.lora train.lora.rank train.lora.alpha train.lora.targets train.lora.quantize
    replaces: lora-r lora-alpha lora-target-modules lora-fusion qlora
  - keys: train.batching train.pad_multiple train.lengths_unknown
    replaces: pack neat-pack reset-attention-mask no-pad-to-seq-lengths pad-to-multiple-of

# Any of these makes a script an older Megatron's, or Megatron-DeepSpeed's.
legacy: >-
  checkpoint-activations DDP-impl data-impl deepspeed use-legacy-models

# Options in a log that change the training, and that a new script's notes name when it lacks them.
noted_from_logs: >-
  eod-mask-loss reset-position-ids reset-attention-mask calculate-per-token-loss finetune attention-softmax-in-fp32
  apply-query-key-layer-scaling prompt-type decoupled-lr train-samples load
