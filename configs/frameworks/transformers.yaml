# Hugging Face model code and peft, as LLaMA-Factory, ms-swift and the Trainer run them
#
# Paths are in huggingface/transformers and huggingface/peft. The time figures are those of `deepspeed`.
# The unfused layers and loss are those of `deepspeed`: a Llama layer saves 20h + 4k + 8f bytes a token.
from: deepspeed
memory:
  copies_adapter_inputs: true       # tuners/lora/layer.py casts each input to its adapter's fp32, and autocast back
  torch_ddp: true                   # accelerate: autocast, and DDP without gradient_as_bucket_view
defaults:
  load.weights: card                # LLaMA-Factory's and ms-swift's device_map; not under ZeRO-3
launches:
  precision: [no_master]
  refuses:
    - [tp, zero-3]                  # assumed
    - [tp, lora]                    # assumed
    - [offload-optimizer, zero-0]
    - [no_master, zero-1]           # DeepSpeed keeps a master copy
    - [no_master, zero-2]
    - [no_master, zero-3]
    - [no_master, tp]
