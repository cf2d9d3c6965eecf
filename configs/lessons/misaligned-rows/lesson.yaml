# A lesson: run it with shardlab lesson misaligned-rows
title: Misaligned rows
symptom: >-
  The MLP's GEMMs reach a much lower share of the peak than the others.
cause: >-
  A width of 8/3 x 2048, rounded down to 5461, makes rows that are no multiple of 32 bytes, so they are copied in
  narrow pieces. How much slower those are is assumed.
fix: >-
  Round the width up to a multiple of 256. Pad an odd vocabulary likewise.
links:
  - https://github.com/PaddlePaddle/models/pull/5134
figures: [step_s, matrix_s]
findings: [misaligned_rows]
expect:
  - broken.matrix_s > 1.2 * fixed.matrix_s
