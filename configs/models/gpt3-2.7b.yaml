# GPT-3 2.7B (OpenAI), with dense attention in every layer
# Source: Brown et al., "Language Models are Few-Shot Learners" (2020), table 2.1
arch: gpt
layers: 32
hidden: 2560
heads: 32
vocab: 50257
positions: 2048
