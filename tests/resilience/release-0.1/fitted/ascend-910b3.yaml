# Fitted by shardlab calibrate.
from: ascend-910b3
compute:
  gemm_efficiency: 0.782
card_links:
  - name: HCCS
    wiring: mesh
    cards: 8
    rate: 12 GB/s
    latency: 0.5 us
collectives:
  startup: 40 us
