# Note: on an Ascend card this megatron job takes the mindspeed profile; --framework chooses another
model:
  arch: llama                           # pretrain_llama2_13b.sh: --swiglu
  layers: 40                            # pretrain_llama2_13b.sh: --num-layers
  hidden: 5120                          # pretrain_llama2_13b.sh: --hidden-size
  heads: 40                             # pretrain_llama2_13b.sh: --num-attention-heads
  kv_heads: 40                          # pretrain_llama2_13b.sh: --num-attention-heads
  ffn: 13824                            # pretrain_llama2_13b.sh: --ffn-hidden-size
  experts: 0                            # pretrain_llama2_13b.sh: without --num-experts
  vocab: 32000                          # pretrain_llama2_13b.sh: --vocab-size
  tied: false                           # pretrain_llama2_13b.sh: --untie-embeddings-and-output-weights
  qkv_bias: false                       # pretrain_llama2_13b.sh: without --add-qkv-bias
  attention_out_bias: false             # pretrain_llama2_13b.sh: --disable-bias-linear
  mlp_bias: false                       # pretrain_llama2_13b.sh: --disable-bias-linear
  qk_norm: false                        # pretrain_llama2_13b.sh: without --qk-layernorm
  rope_theta: 10000                     # pretrain_llama2_13b.sh: without --rotary-base
cluster:
  card: ascend-910b3
  cards: 32                             # pretrain_llama2_13b.sh: nodes x processes
  cards_per_node: 8                     # pretrain_llama2_13b.sh: --nproc-per-node
plan:
  framework: megatron                   # pretrain_llama2_13b.sh: the kind of options
  micro_batch: 1                        # pretrain_llama2_13b.sh: --micro-batch-size
  zero: 1                               # pretrain_llama2_13b.sh: --use-distributed-optimizer
  bucket_elements: 40000000             # pretrain_llama2_13b.sh: without --ddp-bucket-size
  recompute: none                       # pretrain_llama2_13b.sh: without --recompute-granularity
  flash: true                           # pretrain_llama2_13b.sh: --use-flash-attn
  fuse: true                            # pretrain_llama2_13b.sh: without --no-bias-swiglu-fusion
  fuse_loss: false                      # pretrain_llama2_13b.sh: without --cross-entropy-loss-fusion
  overlap_dp: true                      # pretrain_llama2_13b.sh: --overlap-grad-reduce
  tp: 2                                 # pretrain_llama2_13b.sh: --tensor-model-parallel-size
  sp: true                              # pretrain_llama2_13b.sh: --sequence-parallel
  cp: 1                                 # pretrain_llama2_13b.sh: without --context-parallel-size
  pp: 2                                 # pretrain_llama2_13b.sh: --pipeline-model-parallel-size
precision:
  dtype: bf16                           # pretrain_llama2_13b.sh: --bf16
  grad_dtype: fp32                      # pretrain_llama2_13b.sh: without --accumulate-allreduce-grads-in-fp32
train:
  seq: 4096                             # pretrain_llama2_13b.sh: --seq-length
  steps: 100000                         # pretrain_llama2_13b.sh: --train-iters
  global_batch: 256                     # pretrain_llama2_13b.sh: --global-batch-size
  lr: 0.0003                            # pretrain_llama2_13b.sh: --lr
  warmup_steps: 2000                    # pretrain_llama2_13b.sh: --lr-warmup-iters
  lr_schedule: cosine                   # pretrain_llama2_13b.sh: --lr-decay-style
  betas: [0.9, 0.95]                    # pretrain_llama2_13b.sh: without --adam-beta1
  eps: 1e-08                            # pretrain_llama2_13b.sh: without --adam-eps
  weight_decay: 0.1                     # pretrain_llama2_13b.sh: --weight-decay
  clip: 1                               # pretrain_llama2_13b.sh: without --clip-grad
  seed: 1234                            # pretrain_llama2_13b.sh: without --seed
profile:
  memory.vocab_multiple: 128            # pretrain_llama2_13b.sh: without --make-vocab-size-divisible-by
  memory.attention_dropout: false       # pretrain_llama2_13b.sh: --attention-dropout
  memory.hidden_dropout: false          # pretrain_llama2_13b.sh: --hidden-dropout
# `shardlab plan` takes these as the baseline to beat. A key that is not listed is a constraint.
imported: [cluster.cards, cluster.cards_per_node, plan.framework, plan.micro_batch, plan.zero, plan.bucket_elements,
   plan.recompute, plan.flash, plan.fuse, plan.fuse_loss, plan.overlap_dp, plan.tp, plan.sp, plan.cp, plan.pp, model,
   precision, train, profile]
