# A lesson: run it with shardlab lesson unfused-ops
title: Unfused ops and launch cost
symptom: >-
  A small model leaves the AI Cores idle, and one host core is always busy.
cause: >-
  Each op costs the host about 15 us to launch, however little it does. Unfused, a layer is many small ops, and the
  card finishes each before the next arrives.
fix: >-
  Use the fused norm, SwiGLU and GEMM epilogues. A larger micro-batch helps too.
links:
  - https://github.com/modelscope/ms-swift/issues/4233
figures: [step_s, host_share, matrix_s, vector_s]
findings: [launch_bound]
expect:
  - broken.step_s > 1.2 * fixed.step_s
  - broken.host_share > 2 * fixed.host_share
