# GPT-2 355M (OpenAI)
# Source: config.json of openai-community/gpt2-medium on Hugging Face
arch: gpt
layers: 24
hidden: 1024
heads: 16
vocab: 50257
positions: 1024
