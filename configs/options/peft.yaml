# The keys of peft's adapter_config.json that ask for more than plain LoRA, and what a refusal calls each.
use_dora: DoRA
use_rslora: rsLoRA
use_qalora: QALoRA
use_bdlora: BD-LoRA
alora_invocation_tokens: activated LoRA
arrow_config: Arrow routing
loftq_config: LoftQ
lora_bias: a bias in an adapter
rank_pattern: a rank for each module
alpha_pattern: an alpha for each module
layer_replication: layer replication
exclude_modules: leaving modules out
target_parameters: an adapter on a bare parameter
trainable_token_indices: training single tokens
