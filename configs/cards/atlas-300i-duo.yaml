# Atlas 300I Duo: one of a board's two Ascend 310P3 chips, with 48 GB and 70 TFLOPS, on PCIe and nothing else
#
# Each chip is a card and a rank. The sources are listed in ascend-910b3.yaml.
from: atlas-300i-pro
cards_per_node: 8                   # assumed: four boards
memory:
  usable: 43 GiB                    # assumed: half of a 96 GB board [report], less the runtime's share
  rate: 204 GB/s                    # [report]: 408 GB/s a board
pcie:
  cards_per_uplink: 2               # [report]: the two chips share one PCIe 4.0 x16 slot
