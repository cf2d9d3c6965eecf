# The tensors of InternVL's tower (OpenGVLab). docs/internals/extending.md describes the format.
# Source: models/internvl in huggingface/transformers, and internvl_chat in OpenGVLab/InternVL
tensors:
  embed: language_model.model.embed_tokens
  layers: language_model.model.layers
  final_norm: language_model.model.norm
  head: language_model.lm_head
  vision_patches: vision_tower.embeddings.patch_embeddings.projection
  vision_class: vision_tower.embeddings.cls_token
  vision_positions: vision_tower.embeddings.position_embeddings
  vision_layers: vision_tower.encoder.layer
  vision_attn_norm: layernorm_before
  vision_q: attention.q_proj
  vision_k: attention.k_proj
  vision_v: attention.v_proj
  vision_q_norm: attention.q_norm
  vision_k_norm: attention.k_norm
  vision_out: attention.projection_layer
  vision_attn_scale: lambda_1
  vision_mlp_norm: layernorm_after
  vision_up: mlp.fc1
  vision_down: mlp.fc2
  vision_mlp_scale: lambda_2
  projector: multi_modal_projector
  projector_norm: layer_norm
  projector_up: linear_1
  projector_down: linear_2
also_stored_as:
  - vision_patches: vision_model.embeddings.patch_embedding    # OpenGVLab's own names
    vision_class: vision_model.embeddings.class_embedding
    vision_positions: vision_model.embeddings.position_embedding
    vision_layers: vision_model.encoder.layers
    vision_attn_norm: norm1
    vision_q: attn.qkv
    vision_k: attn.qkv
    vision_v: attn.qkv
    vision_q_norm: attn.q_norm
    vision_k_norm: attn.k_norm
    vision_out: attn.proj
    vision_attn_scale: ls1
    vision_mlp_norm: norm2
    vision_mlp_scale: ls2
    projector: mlp1
    projector_norm: 0
    projector_up: 1
    projector_down: 3
