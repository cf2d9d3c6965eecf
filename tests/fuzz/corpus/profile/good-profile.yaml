from: megatron
