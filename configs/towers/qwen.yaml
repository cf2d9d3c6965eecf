# The tensors of Qwen2.5-VL's tower (Alibaba)
# Source: models/qwen2_5_vl in huggingface/transformers
tensors:
  vision_patches: visual.patch_embed.proj
  vision_layers: visual.blocks
  vision_attn_norm: norm1
  vision_q: attn.qkv
  vision_k: attn.qkv
  vision_v: attn.qkv
  vision_q_norm: attn.q_norm
  vision_k_norm: attn.k_norm
  vision_out: attn.proj
  vision_mlp_norm: norm2
  vision_gate: mlp.gate_proj
  vision_up: mlp.up_proj
  vision_down: mlp.down_proj
  projector: visual.merger
  projector_norm: ln_q
  projector_up: mlp.0
  projector_down: mlp.2
