# NVIDIA H800 SXM: an H100 with less NVLink, in a node of eight on NVSwitch
#
# [deepep] deepseek-ai/DeepEP: the most that its authors see. The other sources are listed in a100-80g.yaml.
from: h100-80g
card_links:
  - name: NVLink
    label: NV8                      # assumed
    wiring: switch                  # assumed: as the H100
    rate: 160 GB/s                  # [deepep]
    latency: 0.8 us                 # assumed: as the H100
