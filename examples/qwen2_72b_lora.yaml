# A LLaMA-Factory job: LoRA on Qwen2-72B under ZeRO-3.

### model
model_name_or_path: Qwen/Qwen2-72B-Instruct
trust_remote_code: true

### method
stage: sft
do_train: true
finetuning_type: lora
lora_rank: 16
lora_target: all
deepspeed: examples/ds_zero3.json

### dataset
dataset: support_tickets
template: qwen
cutoff_len: 4096
preprocessing_num_workers: 16

### output
output_dir: saves/qwen2-72b/lora/sft
logging_steps: 10
save_steps: 200
plot_loss: true

### train
per_device_train_batch_size: 1
gradient_accumulation_steps: 8
learning_rate: 1.0e-4
num_train_epochs: 2.0
lr_scheduler_type: cosine
warmup_ratio: 0.1
bf16: true
ddp_timeout: 7200
