# GPT-3 125M (OpenAI), with dense attention in every layer
# Source: Brown et al., "Language Models are Few-Shot Learners" (2020), table 2.1
arch: gpt
layers: 12
hidden: 768
heads: 12
vocab: 50257
positions: 2048
