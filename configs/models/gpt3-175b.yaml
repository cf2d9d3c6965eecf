# GPT-3 175B (OpenAI), with dense attention in every layer
# Source: Brown et al., "Language Models are Few-Shot Learners" (2020), table 2.1
arch: gpt
layers: 96
hidden: 12288
heads: 96
vocab: 50257
positions: 2048
