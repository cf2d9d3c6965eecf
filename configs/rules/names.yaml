# Other names for the presets.

# In lower case, with a dash for each space. Servers are sold with several bins, and each name takes the commonest.
cards:
  ascend-910a: 910a atlas-800-9000 atlas-800t-a1
  ascend-910b1: 910b1
  ascend-910b2: 910b2
  ascend-910b3: >-
    910b3 910b ascend-910b a2 atlas-a2 800t-a2 atlas-800t-a2 atlas-800i-a2 atlas-900-a2 atlas-900-a2-pod
    atlas-200t-a2-box16
  ascend-910b4: 910b4
  ascend-910c: 910c a3 atlas-a3 800t-a3 atlas-800t-a3 atlas-800i-a3 atlas-900-a3 atlas-900-a3-superpod
  atlas-350: a5 atlas-a5
  a100-80g: a100
  h100-80g: h100
  h800-80g: h800

# Models that have a preset's shape, by the name without its owner and its suffixes, with the keys that differ. Sizes
# and rotary bases are those of each model's config, of its makers' tables, or of the scripts for it in
# Ascend/MindSpeed-LLM, THUDM/slime and Lightning-AI/litgpt. ms-swift's manual says that Qwen3.6 and Qwen3.8 keep
# Qwen3.5's structure.
models:
  deepseek-r1: deepseek-v3
  deepseek-r1-0528: deepseek-v3
  deepseek-r1-0528-qwen3-8b: qwen3-8b
  deepseek-r1-distill-llama-70b: llama-3.1-70b
  deepseek-r1-distill-llama-8b: llama-3.1-8b
  deepseek-r1-distill-qwen-1.5b: {preset: qwen2.5-1.5b, keys: {rope_theta: 1e4, tied: false}}
  deepseek-r1-distill-qwen-14b: qwen2.5-14b
  deepseek-r1-distill-qwen-32b: qwen2.5-32b
  deepseek-r1-distill-qwen-7b: {preset: qwen2.5-7b, keys: {rope_theta: 1e4}}
  deepseek-v3-0324: deepseek-v3
  deepseek-v3.1: deepseek-v3
  deepseek-v3.1-terminus: deepseek-v3
  glm-4.6: glm-4.5
  internlm2-1.8b: internlm2.5-1.8b
  internlm2-20b: internlm2.5-20b
  internlm2-7b: internlm2.5-7b
  internvl-chat-v1-2: internvl2-40b
  internvl-chat-v1-2-plus: internvl2-40b
  internvl-chat-v1-5: internvl2-26b
  internvl2-1b: {preset: internvl3-1b, keys: {vocab: 151655}}
  internvl2-llama3-76b: internvl2-76b
  internvl2.5-1b: internvl3-1b
  internvl2.5-26b: {preset: internvl2-26b, keys: {rope_theta: 5e7}}
  internvl2.5-2b: internvl2-2b
  internvl2.5-38b: internvl3-38b
  internvl2.5-78b: internvl3-78b
  internvl2.5-8b: internvl2-8b
  llama-3.3-70b: llama-3.1-70b
  mini-internvl-chat-2b-v1-5: internvl2-2b
  mini-internvl-chat-4b-v1-5: internvl2-4b
  minimax-m2.5: minimax-m2
  minimax-m2.7: minimax-m2
  nous-hermes-2-yi-34b: yi-34b
  phi-3-mini-128k: phi-3-mini
  phi-3-mini-4k: phi-3-mini
  phi-3.5-mini: phi-3-mini
  qwen2-0.5b: qwen2.5-0.5b
  qwen2-1.5b: qwen2.5-1.5b
  qwen2-7b: qwen2.5-7b
  qwen2.5-coder-0.5b: qwen2.5-0.5b
  qwen2.5-coder-1.5b: qwen2.5-1.5b
  qwen2.5-coder-14b: qwen2.5-14b
  qwen2.5-coder-32b: qwen2.5-32b
  qwen2.5-coder-3b: qwen2.5-3b
  qwen2.5-coder-7b: qwen2.5-7b
  qwen2.5-math-1.5b: {preset: qwen2.5-1.5b, keys: {rope_theta: 1e4}}
  qwen2.5-math-72b: {preset: qwen2.5-72b, keys: {rope_theta: 1e4}}
  qwen2.5-math-7b: {preset: qwen2.5-7b, keys: {rope_theta: 1e4}}
  qwen3-coder-30b-a3b: {preset: qwen3-30b-a3b, keys: {rope_theta: 1e7}}
  qwen3-next: qwen3-next-80b-a3b
  qwen3.6-27b: qwen3.5-27b
  qwen3.6-35b-a3b: qwen3.5-35b-a3b
  qwen3.8-27b: qwen3.5-27b
  qwq-32b: qwen2.5-32b
  qwq-32b-preview: qwen2.5-32b

# The towers that InternVL's pre-training and Megatron-LM's multimodal example put before a language model. Sources:
# the presets internvl2-2b and internvl2-26b, and examples/multimodal/config.py in NVIDIA/Megatron-LM.
towers:
  internvit-300m: {layers: 24, hidden: 1024, ffn: 4096, heads: 16}
  internvit-6b: {layers: 45, hidden: 3200, ffn: 12800, heads: 25, norm: rms, qkv_bias: false, qk_norm: true}
  clip: {layers: 24, hidden: 1024, ffn: 4096, heads: 16}
