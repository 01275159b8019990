# A run takes the chosen preset, lays this file's other top-level keys over it, and then whatever
# `snakemake --config` gives. So `rounds: 4` or `seeds: [0, 1, 2]` on a line of its own changes any
# preset. docs/settings.md leads to every setting; the defaults are the `cpu` preset's.

preset: demo

presets:
  # Generated rooms and textures, and small networks: a first run in minutes.
  demo:
    rounds: 3
    seeds: [0]
    segmentation:
      data: {synthetic: true, labelled_fraction: 0.25, raw: {frames: 68}}
      size: [112, 154]
      network: {backbone: vit_small_patch14_dinov2.lvd142m, width: 96}
      supervised: {steps: 150}
      depth_teacher: {steps: 100}
      student: {steps: 100}
    classification:
      datasets: [textures, weaves]
      size: 112

  # Real results on a laptop: NYU with a quarter of its labels, and UC Merced.
  cpu:
    rounds: 3
    seeds: [0]
    segmentation:
      data: {labelled_fraction: 0.25}
    classification:
      datasets: [ucmerced]

  # The papers' own systems and recipes, for a GPU.
  paper:
    rounds: 3
    seeds: [0]
    tables: {quote_papers: true}
    segmentation:
      data: {raw: {frames: 3085}}
      recipe: paper
      size: [480, 640]
      network: {kind: adapnet, backbone: resnet50.a1_in1k, frozen: false}
      noise: {cutmix: 0, masking: 0}
      loss: {dice_weight: 0}
      pseudo_labels: {portion: 0.2, portion_step: 0.05, temperature: 1, memory: 0}
      supervised: {steps: 15000, learning_rate: 0.001, encoder_rate: 0.3, weight_decay: 0.01}
      depth_teacher: {steps: 15000, learning_rate: 0.001, encoder_rate: 0.3, weight_decay: 0.01}
      student: {steps: 10000, learning_rate: 0.001, encoder_rate: 0.3, weight_decay: 0.01}
    classification:
      datasets: [ucmerced, aid, dtd, indoor67]
      solver: trained
      features: {backbone: vgg16.tv_in1k, views: [upright, mirrored]}
      head: {channels: 256, hidden: 4096}
      members: {count: 10}
      training: {epochs: 30}

# The rows of `snakemake studies`: a label, and the settings in which that row differs.
studies:
  segmentation:
    The teacher's labels alone: {pseudo_labels: {views: []}}
    No borrowed view: {pseudo_labels: {views: [linear, raw]}}
    No raw view: {pseudo_labels: {views: [borrowed, linear]}}
    Class shares not kept: {pseudo_labels: {keep_shares: false}}
    No features of the sensor: {student: {sensor_features: false}}
    No colour dropout: {noise: {colour_dropout: 0}}
    Estimated readings for labelled frames: {student: {labelled_depth: estimated}}
    Hard labels: {pseudo_labels: {top: 1}}
    CBST's 20% of pixels: {pseudo_labels: {portion: 0.2}}
  classification:
    N = 1: {members: {count: 1}}
    N = 2: {members: {count: 2}}
    N = 8: {members: {count: 8}}
    d = 32: {head: {channels: 32}}
    d = 64: {head: {channels: 64}}
    d = 256: {head: {channels: 256}}
    Independent subsets: {members: {subsets: independent}}
    Random subsets: {members: {subsets: random}}
