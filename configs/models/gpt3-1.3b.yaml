# GPT-3 1.3B (OpenAI), with dense attention in every layer
# Source: Brown et al., "Language Models are Few-Shot Learners" (2020), table 2.1
# The table's 24 heads of 128 do not make its width of 2048; 16 do.
arch: gpt
layers: 24
hidden: 2048
heads: 16
vocab: 50257
positions: 2048
