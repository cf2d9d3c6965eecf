# nanotron of December 2024
#
# Paths are under src/nanotron/ in huggingface/nanotron.
# Time figures are fitted or assumed, as docs/reference/frameworks.md explains.
memory:
  gradient_copies: 1                # the buckets of PyTorch's DDP
  loss_temporaries: 2               # parallel/tensor_parallel/functional.py subtracts out of place; the second is
                                    # read off the measured runs' reserved memory
  regathers_inputs: false           # likewise; the source lets a run choose
  fused_swiglu: false               # models/llama.py
  loss_passes: 2                    # functional.py exponentiates and divides in place
  gather_buffers: 2                 # functional.py: one for inputs, one for gradients
  attention_copies: 2               # models/llama.py: a transposed output; assumed: stacked keys and values
  workspace_bytes: 64 MiB           # assumed: PyTorch's two for cuBLAS
  weight_gradients: per_pass        # optim/gradient_accumulator.py
  overlaps_zero: false              # trainer.py uses DDP only without ZeRO
  zero_copies: 1                    # read off the measured runs' resident memory
  zero_slice_copies: 1              # likewise
  in_place: false                   # autograd makes a new tensor for each result
time:
  gemm_speed: 0.726
  attention_speed: 1
  vector_speed: 1.04
  update_speed: 1
  collective_speed: 0.792
  model_code: fused
  launch_scale: 1.56
  overlap_slowdown: 0.146
  micro_batch_host_s: 0 ms
  step_host_s: 16.91 ms
  waits_for_slowest: true
  blocking_sends: true              # assumed
cards:                              # it calls FlashAttention-2
  h100-80g:
    time:
      attention_speed: 0.55
launches:
  objectives: []
  optimizers: []
  formats: []
  zero: [0, 1]
  axes: [tp, pp]
  schedules: [1f1b, gpipe]
  recompute: [full]
  offload: []
  extras: []
  precision: []
