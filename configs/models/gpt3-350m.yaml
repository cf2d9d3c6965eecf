# GPT-3 350M (OpenAI), with dense attention in every layer
# Source: Brown et al., "Language Models are Few-Shot Learners" (2020), table 2.1
arch: gpt
layers: 24
hidden: 1024
heads: 16
vocab: 50257
positions: 2048
