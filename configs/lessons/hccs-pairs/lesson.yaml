# A lesson: run it with shardlab lesson hccs-pairs
title: tp 2 on an HCCS mesh
symptom: >-
  A layout that was fastest on NVSwitch disappoints on an Atlas A2 node.
cause: >-
  The node is a mesh with no switch. Each card has one link to each of seven peers, so a pair talks over one of them.
  Through a switch, a pair has the card's whole bandwidth.
fix: >-
  Give a talkative axis the whole node, or leave it out: here, two pipeline stages take the place of tensor pairs.
links:
  - https://github.com/modelscope/ms-swift/blob/main/docs/source_en/BestPractices/NPU-support.md
  - https://github.com/gameofdimension/limulidae
figures: [step_s, tokens_per_s_per_card, comm_share, link_use]
findings: [few_links]
expect:
  - broken.step_s > 1.2 * fixed.step_s
