# What `diagnose` says of each cause. docs/internals/extending.md describes the keys.
healthy:
  title: The log is healthy
unknown:
  title: The log does not say what went wrong
  checks:
    - &every_log
      do: Pass the logs of every node, with standard error, in one folder.
      unless: certain
    - &faultdiag
      do: Run ascend-faultdiag over the plog and device logs of every node.
      only: ascend

fragmentation:
  title: Out of memory, from fragmentation
  lesson: fragmentation
  remedies:
    - do: Let the allocator grow its segments.
      ascend: export PYTORCH_NPU_ALLOC_CONF=expandable_segments:True
      nvidia: export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
    - do: Give every batch one shape, by packing the samples.
      only: [llamafactory, swift]
      trainer: --packing true
activations:
  title: Out of memory, filled by activations
  lesson: long-batch
  remedies:
    - &smaller_batch
      do: Put fewer sequences in a micro-batch, and accumulate more.
      megatron: --micro-batch-size 1
      megatron_swift: --micro_batch_size 1
      trainer: --per_device_train_batch_size 1
      deepspeed: '"train_micro_batch_size_per_gpu": 1'
      mindformers: 'runner_config.batch_size: 1'
    - do: Recompute each layer in the backward pass.
      megatron: --recompute-granularity full --recompute-method uniform --recompute-num-layers 1
      megatron_swift: --recompute_granularity full --recompute_method uniform --recompute_num_layers 1
      trainer: --gradient_checkpointing true
      llamafactory: 'disable_gradient_checkpointing: false'
      mindformers: 'recompute_config.recompute: true'
    - do: Use a fused attention kernel.
      megatron: --use-flash-attn
      llamafactory: 'flash_attn: fa2'
      swift: --attn_impl flash_attn
      mindformers: 'use_flash_attention: true'
    - &shorter
      do: Lower the limit on a sequence's length.
      megatron: --seq-length
      megatron_swift: --max_length
      llamafactory: cutoff_len
      swift: --max_length
      mindformers: seq_length
  checks: &with_job
    - do: Name the job's file beside the log, for the tensor that failed and for changes that are checked to fit.
      only: no_job
logits:
  title: Out of memory, filled by the logits
  lesson: logits
  remedies:
    - do: Fuse or chunk the loss, so that the fp32 logits never exist whole.
      megatron: --cross-entropy-loss-fusion
      mindspeed: --loss-compute-mode chunk --loss-chunk-size 1024
      trainer: --use_liger_kernel true
      llamafactory: 'enable_liger_kernel: true'
    - *smaller_batch
    - *shorter
  checks: *with_job
optimizer_state:
  title: Out of memory, filled by the optimizer's state
  lesson: first-update
  remedies:
    - do: Shard the state over the cards. A smaller batch will not help.
      megatron: --use-distributed-optimizer
      megatron_swift: --use_distributed_optimizer true
      trainer: --deepspeed ds_zero3.json
      llamafactory: 'deepspeed: examples/deepspeed/ds_z3_config.json'
      swift: --deepspeed zero3
      deepspeed: '"stage": 3'
      mindformers: 'parallel.enable_parallel_optimizer: true'
    - do: Keep it in the host's memory.
      megatron: --optimizer-cpu-offload
      mindspeed: --swap-optimizer
      llamafactory: 'deepspeed: examples/deepspeed/ds_z3_offload_config.json'
      swift: --deepspeed zero3_offload
      trainer: &offload '"offload_optimizer": {"device": "cpu"}'
      deepspeed: *offload
  checks: *with_job
load:
  title: Out of memory, while the model is loaded
  lesson: whole-model-load
  remedies:
    - do: Give each card only its own part of the weights, from the start.
      megatron: raise --tensor-model-parallel-size or --pipeline-model-parallel-size
      trainer: --deepspeed ds_zero3.json
      llamafactory: 'deepspeed: examples/deepspeed/ds_z3_config.json'
      swift: --deepspeed zero3
      deepspeed: build the model inside deepspeed.zero.Init()
    - do: Load the weights in 16 bits, and a checkpoint onto the host.
      any: dtype=torch.bfloat16, map_location="cpu"
  checks: *with_job
evaluation:
  title: Out of memory, in evaluation
  lesson: logits
  remedies:
    - do: Evaluate in smaller batches.
      trainer: --per_device_eval_batch_size 1
    - do: Move each batch's predictions to the host.
      trainer: --eval_accumulation_steps 1
saving:
  title: Out of memory, while a checkpoint is saved
  remedies:
    - do: Save each rank's shard, and merge them later on a host.
      trainer: &sharded_save '"stage3_gather_16bit_weights_on_model_save": false'
      deepspeed: *sharded_save
memory_leak:
  title: Out of memory, from something that grows with each step
  remedies:
    - do: Look for a tensor that is kept across steps, such as a loss that is summed without .item(), or a hook's output.
  checks:
    - do: Log the memory at every step.
      megatron: --log-memory-interval 1
      ascend: torch_npu.npu.memory_allocated()
      nvidia: torch.cuda.memory_allocated()
out_of_memory:
  title: Out of memory
  remedies:
    - *smaller_batch
  checks:
    - do: Pass the whole log, with its traceback, and the job's file.
other_process:
  title: Another process holds the card
  remedies:
    - do: List the card's processes, and end those that an earlier job left, or use other cards.
      ascend: npu-smi info
      nvidia: nvidia-smi
    - do: If they are this job's own ranks, set each rank's device before anything is loaded.
    - do: If there is none, the communicators hold it. Lower their buffers.
      only: ascend
      ascend: HCCL_BUFFSIZE
host_memory:
  title: The host ran out of memory
  lesson: whole-model-load
  remedies:
    - do: Keep every rank of a node from holding the whole model at once while it loads.
      only: at_start
      llamafactory: 'low_cpu_mem_usage: true'
      megatron: remove --use-cpu-initialization
    - do: If it died at a checkpoint, save each rank's shard, so that none gathers the whole model.
      only: in_training
      trainer: *sharded_save
      deepspeed: *sharded_save
    - do: Offload less, or spread the job over more nodes. Adam takes about 16 bytes of the host for each parameter.
    - do: Use fewer loader workers. Each has its own copy of the dataset's objects, which grows as it reads.
      megatron: --num-workers 1
      trainer: --dataloader_num_workers 1
      mindformers: 'num_parallel_workers: 1'
  checks:
    - do: Ask that node's kernel whether it killed a process, and see the container's limit.
      any: dmesg -T | grep -i 'killed process'
shared_memory:
  title: The host's shared memory ran out
  remedies:
    - do: Give the container more of it.
      any: docker run --shm-size 64g
disk_full:
  title: A disk is full
  remedies:
    - do: Free some space, and keep fewer checkpoints.
      trainer: --save_total_limit 2

nan:
  title: The training became NaN
  lesson: fp16-overflow
  remedies:
    - do: Go back to a checkpoint from before that step. Any later one has NaN weights, unless the steps were skipped.
    - &bf16
      do: If the job is in fp16, train in bf16 in its place.
      only: maybe_fp16
      megatron: --bf16
      trainer: --bf16 true
      deepspeed: '"bf16": {"enabled": true}'
      mindformers: 'compute_dtype: bfloat16'
    - do: If it comes back at the same step, look at that batch. A sample with no label gives 0 / 0.
  checks:
    - &nan_filter
      do: Let the log show a NaN loss.
      only: [trainer, llamafactory, swift]
      trainer: --logging_nan_inf_filter false
    - do: Find the first operator that overflows.
      ascend: msprobe, with the task overflow_check
      nvidia: torch.autograd.set_detect_anomaly(True)
loss_scale_collapse:
  title: The loss scale collapsed
  lesson: scale-collapse
  remedies:
    - *bf16
    - do: On a card with no bf16, lower the learning rate and keep the layer that overflows in fp32.
  checks:
    - do: Find the first operator that overflows.
      ascend: msprobe, with the task overflow_check
      nvidia: torch.autograd.set_detect_anomaly(True)
loss_spike:
  title: The loss spiked
  lesson: exploding-gradients
  remedies:
    - do: Resume with the optimizer's and the scheduler's state, and not with the weights alone.
      only: incomplete-resume
      megatron: remove --no-load-optim and --finetune
      trainer: --save_only_model false
    - do: If it has not come back, resume from before it and skip those batches, or lower the learning rate.
      unless: incomplete-resume
    - do: Clip the gradients, if the job does not.
      unless: [incomplete-resume, clips]
      megatron: --clip-grad 1.0
      trainer: --max_grad_norm 1.0
      deepspeed: '"gradient_clipping": 1.0'
      mindformers: 'runner_wrapper.use_clip_grad: true'
zero_loss:
  title: No token carries a loss
  remedies:
    - do: Raise the limit on the length, if it cuts every answer off.
      megatron: --seq-length
      llamafactory: cutoff_len
      swift: --max_length
    - do: Check that the template is the model's, and that the data's columns reach the labels.
      llamafactory: template
      swift: --template
  checks:
    - do: Print one batch's labels, and count those that are not -100.
    - *nan_filter

peer_failed:
  title: One rank failed, and took the others with it
  remedies:
    - do: Mend that rank's own error. Longer time-outs will not help.
  checks:
    - *every_log
exception:
  title: The job raised an exception
  remedies:
    - do: Mend what the exception names.
hang:
  title: The ranks hung in a collective
  lesson: overflow-not-shared
  remedies:
    - do: Make every rank take the same branches. Suspect a skipped step, an expert or a tower with no input, and data that ends sooner on one rank.
    - do: Under ZeRO, make each block of experts one leaf, so that an idle expert skips no collective.
      only: idle-expert
      any: deepspeed.utils.set_z3_leaf_modules
    - do: If one rank only works for long, as on a dataset or a checkpoint, raise the time-out.
      megatron: --distributed-timeout-minutes
      trainer: --ddp_timeout
    - do: HCCL has a time-out of its own, which must be as long.
      only: ascend
      ascend: export HCCL_EXEC_TIMEOUT=7200
  checks:
    - do: While it hangs, print each rank's stack.
      any: py-spy dump --pid PID
    - *faultdiag
network:
  title: A link between nodes failed
  remedies:
    - do: Test the links of the nodes that the message names, and leave a faulty node out.
      ascend: hccn_tool -i 0 -link -g, and then hccl_test
      nvidia: ibstat, and then nccl-tests
    - do: If it is at the start, name the interface, and give slow nodes longer.
      ascend: export HCCL_SOCKET_IFNAME=... HCCL_CONNECT_TIMEOUT=1800
      nvidia: export NCCL_SOCKET_IFNAME=...
  checks:
    - *every_log
    - *faultdiag
port_in_use:
  title: A port is already in use
  remedies:
    - do: End the earlier job, or give this one other ports.
      ascend: --master_port, and HCCL_IF_BASE_PORT
      nvidia: --master_port
device_error:
  title: A kernel or a card faulted
  remedies:
    - do: If it follows the batch, check that every token id, label and position is in range. If it follows the card, leave that card out.
  checks:
    - do: Launch kernels one at a time, so that the traceback shows the right one.
      ascend: export ASCEND_LAUNCH_BLOCKING=1
      nvidia: export CUDA_LAUNCH_BLOCKING=1
    - *faultdiag
stopped:
  title: The job was stopped from outside
  remedies:
    - do: If nobody meant to, check the scheduler's time limit, and start the job under tmux or setsid. nohup does not shield torchrun.

straggler:
  title: One card is slower than the others
  lesson: straggler
  remedies:
    - do: Look at that card's clock and temperature and at its host's load, and leave its node out if it stays slow.
      ascend: npu-smi info
      nvidia: nvidia-smi -q -d CLOCK,TEMPERATURE
  checks:
    - &timers
      do: Log each rank's times.
      unless: certain
      megatron: --timing-log-level 2 --timing-log-option all
      ascend: a few steps under msprof, and then msprof-analyze cluster
      nvidia: a few steps under torch.profiler
slow_input:
  title: The cards wait for the host's data
  lesson: starved-loader
  remedies:
    - do: Use more loader workers, tokenise ahead of time, and keep the data on a local disk.
      megatron: --num-workers 8
      trainer: --dataloader_num_workers 8
      mindformers: 'num_parallel_workers: 8'
  checks:
    - *timers
slow_link:
  title: The cards wait for a slow link
  lesson: slow-link
  remedies:
    - do: Measure the links, and set the result beside `shardlab collective all-reduce`.
      ascend: hccl_test
      nvidia: nccl-tests
    - do: If they are as fast as they can be, `shardlab plan` finds a layout that sends less.
  checks:
    - *timers
slow_kernels:
  title: Every card computes more slowly than it should
  lesson: ai-cpu
  remedies:
    - do: Profile a few steps, and look for operators that fall back to the AI CPU or are not fused.
      ascend: msprof, and then msprof-analyze advisor
      nvidia: torch.profiler
cache_flushes:
  title: The allocator keeps flushing its cache
  lesson: fragmentation
  remedies:
    - do: Let the allocator grow its segments.
      ascend: export PYTORCH_NPU_ALLOC_CONF=expandable_segments:True
      nvidia: export PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
    - *smaller_batch
