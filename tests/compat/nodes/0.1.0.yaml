# Written by record_nodes.py, on the release that this file is named for. Do not edit it.
group:
  group_tags:
    node-labeler:roles: gpu worker=true
    node-labeler:labels: team=ml spot=
    node-labeler:labels:2: node-restriction.kubernetes.io/pci=true
    node-labeler:taints: dedicated=gpu:NoSchedule spot:PreferNoSchedule only=gpu:NoExecute
    node-labeler:facts: group capacity-type instance-profile
  instance_tags: {}
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-restriction.kubernetes.io/capacity-type: on-demand
    node-restriction.kubernetes.io/group: pool
    node-restriction.kubernetes.io/instance-profile: nodes-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx--c1568c02bcb3e2b0
    node-restriction.kubernetes.io/pci: 'true'
    node-role.kubernetes.io/gpu: ''
    node-role.kubernetes.io/worker: 'true'
    owned.node-restriction.kubernetes.io/04d537564225cbcf702bd9636ab91b09: group
    owned.node-restriction.kubernetes.io/1482d6278bafd9c4e1c3c36bead921fd: group
    owned.node-restriction.kubernetes.io/2576b31524fcf59b4f001338c6807135: group
    owned.node-restriction.kubernetes.io/2dd84518417ead042e35f2e915bf6542: group
    owned.node-restriction.kubernetes.io/57f12d77e67fe5670ac5aad2737e6382: group
    owned.node-restriction.kubernetes.io/6183e8c0a85446362308421d958e7c29: group
    owned.node-restriction.kubernetes.io/6ae75baae2abfca9116a03730377c0c7: group
    owned.node-restriction.kubernetes.io/a43c235ab6b62796c664de61f1ce17af: group
    owned.node-restriction.kubernetes.io/b883d7591211e539d23cca6fe928e8a1: group
    owned.node-restriction.kubernetes.io/daf450837e23cd0f5bf9b7e7d92c69ab: group
    owned.node-restriction.kubernetes.io/dd4ff6bb31f0eec499db324b28766dd1: group
    spot: ''
    team: ml
    theirs: '1'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: dedicated
    value: gpu
    effect: NoSchedule
  - key: spot
    effect: PreferNoSchedule
  - key: only
    value: gpu
    effect: NoExecute
group and instance:
  group_tags:
    node-labeler:labels: team=web
  instance_tags:
    node-labeler:roles: canary
    node-labeler:labels:2: team=mine tier=edge
    node-labeler:taints: canary:NoSchedule
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/canary: ''
    owned.node-restriction.kubernetes.io/04d537564225cbcf702bd9636ab91b09: group
    owned.node-restriction.kubernetes.io/1a3b19b92c482984b9f4d26fa31ad7b2: instance
    owned.node-restriction.kubernetes.io/bd32febfba108c8e932ca3c864ddbb66: instance
    owned.node-restriction.kubernetes.io/f802f73a6af9054f767c36216b96f104: instance
    team: web
    theirs: '1'
    tier: edge
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: canary
    effect: NoSchedule
no group:
  group_tags: {}
  instance_tags:
    node-labeler:roles: batch
    node-labeler:taints: batch=true:NoSchedule
    node-labeler:facts: capacity-type instance-profile
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-restriction.kubernetes.io/capacity-type: on-demand
    node-restriction.kubernetes.io/instance-profile: nodes-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx--c1568c02bcb3e2b0
    node-role.kubernetes.io/batch: ''
    owned.node-restriction.kubernetes.io/6183e8c0a85446362308421d958e7c29: instance
    owned.node-restriction.kubernetes.io/b5bf005beaf07b38bc30a1098c8ad26b: instance
    owned.node-restriction.kubernetes.io/daf450837e23cd0f5bf9b7e7d92c69ab: instance
    owned.node-restriction.kubernetes.io/fe01cab1b58a7ce9b582d91738d7532d: instance
    theirs: '1'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: batch
    value: 'true'
    effect: NoSchedule
node-template:
  group_tags:
    k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/ingress: ''
    k8s.io/cluster-autoscaler/node-template/label/pool: ingress
    k8s.io/cluster-autoscaler/node-template/taint/ingress: true:NoSchedule
    node-labeler:autoscaler-tags: all
  instance_tags: {}
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/ingress: ''
    owned.node-restriction.kubernetes.io/5643ab985c726cedf09786d58eeddb50: group
    owned.node-restriction.kubernetes.io/6e16260b456e900668c84aa10b2b63ec: group
    owned.node-restriction.kubernetes.io/d5f45a5341cac44c117ad87c1ad88c3d: group
    pool: ingress
    theirs: '1'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: ingress
    value: 'true'
    effect: NoSchedule
stand-in:
  group_tags:
    node-labeler:taints: drain=now:NoExecute
  instance_tags: {}
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: NeedsEviction
  labels:
    owned.node-restriction.kubernetes.io/fb0e1548ed8150ac7b30899ac763aa19: group
    theirs: '1'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: drain
    value: now
    effect: NoSchedule
