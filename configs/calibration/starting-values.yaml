# What each fitted figure of a preset was before any fit.
# `shardlab calibrate --from-neutral` starts from these values, so a second fit changes nothing.
# `--update` adds and removes entries.

cards/a100-80g:
  compute.gemm_efficiency: 0.82
  compute.sustained_clock: 1
  card_links.0.rate: 205 GB/s
  collectives.startup: 7 us
cards/ascend-910b3:
  compute.gemm_efficiency: 0.86
cards/ascend-910b4:
  compute.gemm_efficiency: 0.8
cards/ascend-910c:
  compute.gemm_efficiency: 0.83
cards/b200:
  compute.sustained_clock: 1
cards/h100-80g:
  compute.gemm_efficiency: 0.79
  compute.sustained_clock: 1
  card_links.0.rate: 325 GB/s
  collectives.startup: 5 us
