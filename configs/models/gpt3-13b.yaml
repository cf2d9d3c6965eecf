# GPT-3 13B (OpenAI), with dense attention in every layer
# Source: Brown et al., "Language Models are Few-Shot Learners" (2020), table 2.1
# The table's width of 5140 is not its 40 heads of 128; 5120 is.
arch: gpt
layers: 40
hidden: 5120
heads: 40
vocab: 50257
positions: 2048
