# Kimi-K2 (Moonshot AI)
# Source: its config.json, which names DeepSeek-V3's class
from: deepseek_v3
model_type: kimi_k2
own_code: true
