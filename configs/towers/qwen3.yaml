# The tensors of the tower of Qwen3-VL and Qwen3.5 (Alibaba)
# Source: models/qwen3_vl in huggingface/transformers
tensors:
  embed: model.language_model.embed_tokens
  layers: model.language_model.layers
  final_norm: model.language_model.norm
  vision_patches: model.visual.patch_embed.proj
  vision_positions: model.visual.pos_embed
  vision_layers: model.visual.blocks
  vision_attn_norm: norm1
  vision_q: attn.qkv
  vision_k: attn.qkv
  vision_v: attn.qkv
  vision_q_norm: attn.q_norm
  vision_k_norm: attn.k_norm
  vision_out: attn.proj
  vision_mlp_norm: norm2
  vision_up: mlp.linear_fc1
  vision_down: mlp.linear_fc2
  projector: model.visual.merger
  deepstack: model.visual.deepstack_merger_list.{depth}
  projector_norm: norm
  projector_up: linear_fc1
  projector_down: linear_fc2
  expert_gate: mlp.experts.gate_up_proj
  expert_up: mlp.experts.gate_up_proj
  expert_down: mlp.experts.down_proj
also_stored_as:
  - experts_transposed: true        # as Qwen3-VL was published
  - expert_gate: mlp.experts.{expert}.gate_proj
    expert_up: mlp.experts.{expert}.up_proj
    expert_down: mlp.experts.{expert}.down_proj
