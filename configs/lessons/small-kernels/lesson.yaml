# A lesson: run it with shardlab lesson small-kernels
title: Kernels too small to gain from double buffering
symptom: >-
  Double buffering is switched on, and saves next to nothing.
cause: >-
  Each core gets a single tile, so there is no second one to copy meanwhile. The kernel's time is its launch and the
  latency of one copy.
fix: >-
  Give each kernel more work, with a larger micro-batch.
links:
  - https://github.com/triton-lang/triton-ascend/issues/302
figures: [step_s, vector_s, double_buffer_gain]
findings: [small_kernels]
expect:
  - fixed.double_buffer_gain > 2 * broken.double_buffer_gain
  - broken.vector_s > 1.3 * fixed.vector_s
