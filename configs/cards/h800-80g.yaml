# NVIDIA H800 SXM: an H100 with less NVLink, in a node of eight on NVSwitch
#
# The sources are listed in a100-80g.yaml.
from: h100-80g
card_links:
  - name: NVLink
    label: NV8                      # assumed
    wiring: switch                  # assumed: as the H100
    rate: 145.7 GB/s                # assumed: the H100's fitted share of the nominal rate, 200 GB/s against 450, not checked
    latency: 0.8 us                 # assumed: as the H100
