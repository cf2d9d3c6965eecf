# GPT-2 774M (OpenAI)
# Source: config.json of openai-community/gpt2-large on Hugging Face
arch: gpt
layers: 36
hidden: 1280
heads: 20
vocab: 50257
positions: 1024
