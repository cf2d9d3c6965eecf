# What the keys of profile.memory make a framework keep. docs/reference/frameworks.md describes the format.
# Rules on one op apply in this order. Paths are in huggingface/transformers unless they say otherwise.
keeps:
  # The profile's three dropout keys stand for a rate that the job does not give, and lapse where it gives one.
  - {op: dropout, tensor: y, as: mask, until: backward, source: "PyTorch's native_dropout"}
  - {op: drop_scores, tensor: dropped, as: mask, until: backward, source: "likewise"}

  # LoRA
  - {op: linear, in: lora_a, tensor: x, as: [fp32, mask], until: backward, when: [fp32_adapters, adapter_dropout],
     unless: train.lora.dropout,
     source: "peft's tuners/lora/layer.py; ZeRO-3's linear layers save their input even when they are frozen"}
  - {op: linear, in: lora_a, tensor: x, as: fp32, until: backward, when: fp32_adapters,
     unless: [adapter_dropout, train.lora.dropout],
     source: "peft's tuners/lora/layer.py casts each input to its adapter's dtype"}
  - {op: linear, in: lora_a, tensor: x, as: mask, until: backward, when: adapter_dropout,
     unless: [fp32_adapters, train.lora.dropout], source: "peft's tuners/lora/layer.py: lora_dropout"}
  - {op: linear, in: lora_a, tensor: x, as: copy, until: backward, when: [fp32_adapters, train.lora.dropout],
     source: "likewise: the dropped input is twice as large in fp32"}

  # Norms. A residual sum is the next norm's input.
  - {op: add, in: residual, tensor: y, as: mask, until: backward, when: [hidden_dropout, model.arch=gpt],
     unless: train.hidden_dropout, source: "models/gpt2/modeling_gpt2.py: resid_dropout"}
  - {op: add, in: residual, tensor: y, as: copy, until: backward, times: hidden_copies, minus: 1,
     source: "models/llama/modeling_llama.py: RMSNorm saves its input in fp32"}
  - {op: add, in: residual, tensor: y, as: copy, until: backward, when: [hidden_copies, trains],
     source: "likewise: the gain's gradient needs the normed state"}
  - {op: add, in: residual, tensor: y, as: copy, until: backward, when: [hidden_copies, trains, fp32_hidden_state],
     source: "likewise: under autocast that state is twice as large"}
  - {op: norm, in: [q_norm, k_norm, q_latent_norm, kv_latent_norm, attn_out_norm, mlp_out_norm, delta_norm], tensor: x,
     as: copy, until: backward, times: hidden_copies, minus: 1, source: "models/qwen3/modeling_qwen3.py: the same RMSNorm"}
  - {op: norm, in: [q_norm, k_norm, q_latent_norm, kv_latent_norm, attn_out_norm, mlp_out_norm, delta_norm], tensor: x,
     as: copy, until: backward, when: [hidden_copies, trains], source: "likewise"}
  - {op: norm, in: [attn_norm, mlp_norm, q_norm, k_norm, attn_out_norm, mlp_out_norm, final_norm], tensor: x, as: copy,
     until: backward, when: [hidden_copies, trains, model.zero_centred_norms], unless: fp32_hidden_state,
     source: "models/gemma2/modeling_gemma2.py: the gain 1 + w multiplies the normed state in fp32"}
  # Attention
  - {op: head_scores, tensor: k, as: repeated_heads, until: backward, when: fp32_softmax,
     unless: [model.arch=gpt, precision.dtype=fp32], source: "models/llama/modeling_llama.py: repeat_kv"}
  - {op: head_mix, tensor: v, as: repeated_heads, until: backward, when: fp32_softmax,
     unless: [model.arch=gpt, precision.dtype=fp32], source: "likewise"}
  - {op: softmax, tensor: p, as: fp32, until: backward, when: fp32_softmax,
     unless: [model.arch=gpt, precision.dtype=fp32, model.sinks],
     source: "models/llama/modeling_llama.py: eager_attention_forward; gpt_oss's, which has sinks, does not widen"}
  - {op: softmax, tensor: p, as: [mask, dropped], until: backward, when: attention_dropout,
     unless: train.attention_dropout, source: "Korthikanti et al., 2022, section 4.1"}
  - {op: head_mix, tensor: y, as: copy, until: backward, times: attention_copies, source: "each profile's own"}
  - {op: attention, tensor: y, as: copy, until: backward, times: attention_copies, source: "each profile's own"}

  - {op: swiglu, tensor: y, as: copy, until: backward, unless: fused_swiglu,
     source: "models/llama/modeling_llama.py: the product saves the activated gate"}

  - {op: swiglu, tensor: y, as: copy, until: backward, times: 3, when: upcast,
     source: "bitsandbytes' nn/modules.py answers an fp32 input in fp32, so the gate, its activation and up double"}

  - {op: clamped_swiglu, tensor: y, as: copy, until: backward, times: 5, unless: fused_swiglu,
     source: "models/gpt_oss/modeling_gpt_oss.py: two clamps, a sigmoid and two products"}
  - {op: attention, in: latent, tensor: v, as: copy, until: backward, when: profile.time.model_code=transformers,
     source: "models/deepseek_v3/modeling_deepseek_v3.py: v is a view, which keeps the keys' half of kv_b_proj's output"}
  - {op: combine, tensor: sorted, as: copy, until: backward, when: stacks_experts, unless: [plan.fuse_permute, looped_experts],
     source: "integrations/moe.py: the experts' outputs are saved once as they are put in order, and once as they are weighted"}
  # DeltaNet
  - {op: convolve, tensor: y, as: copy, until: backward, when: profile.time.model_code=transformers,
     source: "models/qwen3_5/modeling_qwen3_5.py: SiLU saves the convolution's result"}
  - {op: delta_rule, tensor: y, as: fp32, until: backward, times: 16, unless: fused_delta_rule,
     source: "likewise: what torch_chunk_gated_delta_rule saves, traced at heads 128 wide"}
  - {op: delta_rule, tensor: y, as: copy, until: backward, unless: fused_delta_rule, source: "likewise"}
  - {op: swiglu, in: output_gate, tensor: y, as: copy, until: backward, times: hidden_copies,
     source: "likewise: the gated norm works in fp32"}
  # The loss
  - {op: cast, in: loss, tensor: x, as: itself, until: backward, when: keeps_logits, source: "each profile's own"}
  - {op: logit_stats, tensor: logits, as: copy, until: op, times: loss_temporaries, unless: [plan.fuse_loss, reference],
     source: "loss/loss_utils.py"}
  - {op: logit_stats, tensor: logits, as: copy, until: op, when: [loss_temporaries, reference], unless: plan.fuse_loss,
     source: "likewise: with no gradients, only the log-softmax"}
  - {op: logit_stats, tensor: logits, as: copy, until: backward, times: pair_logit_copies,
     unless: [plan.fuse_loss, train.objective=next_token], source: "LLaMA-Factory's train/dpo/trainer.py"}
  - {op: logit_stats, tensor: logits, as: rewritten, until: op, times: loss_passes, unless: plan.fuse_loss,
     source: "Megatron's core/tensor_parallel/cross_entropy.py"}

  # Gradients
  - {name: gradient copies, tensor: gradients, dtype: model, until: next_step, times: zero_copies, when: sharded,
     source: "each profile's own"}
  - {name: gradient copies, tensor: gradient_slice, dtype: model, until: next_step, times: zero_slice_copies,
     when: sharded, source: "each profile's own"}
  - {name: gradient copies, tensor: gradients, dtype: model, until: always, times: gradient_copies, when: replicated,
     source: "each profile's own"}
  - {name: DDP buckets, tensor: gradients, dtype: gradients, until: always, when: [ddp, replicated],
     source: "PyTorch's DistributedDataParallel, without gradient_as_bucket_view"}
