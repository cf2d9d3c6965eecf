# GPT-2 1.5B (OpenAI)
# Source: config.json of openai-community/gpt2-xl on Hugging Face
arch: gpt
layers: 48
hidden: 1600
heads: 25
vocab: 50257
positions: 1024
