# A lesson: run it with shardlab lesson large-tile
title: A tile too large for the Unified Buffer
symptom: >-
  A kernel brought from a GPU fails to compile with "ub overflow". With double buffering off it compiles, and is slow.
cause: >-
  Double buffering keeps two tiles in the 192 KiB Unified Buffer, so that one is copied while the other is worked on.
  A tile of more than half of it leaves no room for that. Set the tile to 256 KiB to see it refused outright.
fix: >-
  Use a tile of at most half the buffer, and loop over more of them.
links:
  - https://github.com/triton-lang/triton-ascend/issues/302
figures: [step_s, vector_s, double_buffer_gain]
findings: [tile_too_large]
expect:
  - broken.vector_s > 1.1 * fixed.vector_s
  - broken.double_buffer_gain == 0 < fixed.double_buffer_gain
