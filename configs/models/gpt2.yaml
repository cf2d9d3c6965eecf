# GPT-2 124M (OpenAI)
# Source: config.json of openai-community/gpt2 on Hugging Face
arch: gpt
layers: 12
hidden: 768
heads: 12
vocab: 50257
positions: 1024
