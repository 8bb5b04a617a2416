# Written by record_nodes.py, on the release that this file is named for. Do not edit it.
group:
  group_tags:
    node-labeler:roles: gpu worker=true
    node-labeler:labels: team=ml spot=
    node-labeler:labels:2: node-restriction.kubernetes.io/pci=true
    node-labeler:taints: dedicated=gpu:NoSchedule spot:PreferNoSchedule only=gpu:NoExecute
    node-labeler:facts: group capacity-type instance-profile
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-restriction.kubernetes.io/capacity-type: on-demand
    node-restriction.kubernetes.io/group: pool
    node-restriction.kubernetes.io/instance-profile: nodes-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx--c1568c02bcb3e2b0
    node-restriction.kubernetes.io/pci: 'true'
    node-role.kubernetes.io/gpu: ''
    node-role.kubernetes.io/worker: 'true'
    owned.node-restriction.kubernetes.io/1482d6278bafd9c4e1c3c36bead921fd: group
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
  annotations:
    node-labeler/owned: '{"labels":{"group":["spot","team"]}}'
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
    owned.node-restriction.kubernetes.io/1a3b19b92c482984b9f4d26fa31ad7b2: instance
    owned.node-restriction.kubernetes.io/f802f73a6af9054f767c36216b96f104: instance
    team: web
    theirs: '1'
    tier: edge
  annotations:
    node-labeler/owned: '{"labels":{"group":["team"],"instance":["tier"]}}'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: canary
    effect: NoSchedule
no group:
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
  annotations: {}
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
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/ingress: ''
    owned.node-restriction.kubernetes.io/5643ab985c726cedf09786d58eeddb50: group
    owned.node-restriction.kubernetes.io/d5f45a5341cac44c117ad87c1ad88c3d: group
    pool: ingress
    theirs: '1'
  annotations:
    node-labeler/owned: '{"labels":{"group":["pool"]}}'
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
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: NeedsEviction
  labels:
    owned.node-restriction.kubernetes.io/fb0e1548ed8150ac7b30899ac763aa19: group
    theirs: '1'
  annotations: {}
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: drain
    value: now
    effect: NoSchedule
cluster:
  cluster_tags:
    node-labeler:roles: '@pool'
    node-labeler:taints: shared:NoSchedule
  group_tags:
    node-labeler:labels: team=web
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/pool: ''
    owned.node-restriction.kubernetes.io/c6de247266534faaa78e9a0f393ab6cf: cluster
    owned.node-restriction.kubernetes.io/f63b82fa5995ba89ef29999c48819441: cluster
    team: web
    theirs: '1'
  annotations:
    node-labeler/owned: '{"labels":{"group":["team"]}}'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: shared
    effect: NoSchedule
node group:
  node_group_tags:
    node-labeler:roles: managed
    node-labeler:labels: team=data
    node-labeler:taints: managed=yes:NoSchedule
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/managed: ''
    owned.node-restriction.kubernetes.io/231855c8080122add5104d086bcb4897: nodegroup
    owned.node-restriction.kubernetes.io/9cf6ff483c2a85be1dfa5ead6f5ab77a: nodegroup
    team: data
    theirs: '1'
  annotations:
    node-labeler/owned: '{"labels":{"nodegroup":["team"]}}'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: managed
    value: 'yes'
    effect: NoSchedule
ledger and no marker:
  group_tags:
    node-labeler:labels: team=ml tier=gold
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    owned.node-restriction.kubernetes.io/55d9a25a1193986bd1d11e49f7c19d4f: group
    team: ml
    theirs: '1'
    tier: gold
  annotations:
    node-labeler/owned: '{"labels":{"group":["team","tier"]}}'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
found taint:
  group_tags:
    node-labeler:roles: gpu
    node-labeler:taints: theirs:NoSchedule
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/gpu: ''
    owned.node-restriction.kubernetes.io/6ae75baae2abfca9116a03730377c0c7: group
    owned.node-restriction.kubernetes.io/af64087c8f6b7b8688a59eb33588430d: found
    theirs: '1'
  annotations: {}
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
stand-in of someone else's:
  group_tags:
    node-labeler:taints: theirs:NoExecute
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: NeedsEviction
  labels:
    owned.node-restriction.kubernetes.io/55d9a25a1193986bd1d11e49f7c19d4f: group
    theirs: '1'
  annotations: {}
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
annotations:
  instance_tags:
    node-labeler:annotations: owner=ml karpenter.sh/do-not-disrupt=true
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    owned.node-restriction.kubernetes.io/55d9a25a1193986bd1d11e49f7c19d4f: instance
    theirs: '1'
  annotations:
    karpenter.sh/do-not-disrupt: 'true'
    node-labeler/owned: '{"annotations":{"instance":["karpenter.sh/do-not-disrupt","owner"]}}'
    owner: ml
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
host:
  host: board-1
  cluster_tags:
    node-labeler:roles:boards: if:host-prefix=board- runner
    node-labeler:labels:boards: if:host-prefix=board- rack=3
    node-labeler:taints:boards: if:host=board-1 edge:NoSchedule
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/runner: ''
    owned.node-restriction.kubernetes.io/c0591e8be85b0dc217e19015ff8fdc1a: host
    owned.node-restriction.kubernetes.io/e761037e20890c21611fb319840fd5c6: host
    rack: '3'
    theirs: '1'
  annotations:
    node-labeler/owned: '{"labels":{"host":["rack"]}}'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: edge
    effect: NoSchedule
pool-name and unless:
  cluster_tags:
    node-labeler:roles: '@pool-name unless:pool=burst'
  group_tags:
    node-labeler:taints: unless:capacity-type=spot steady:NoSchedule
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    node-role.kubernetes.io/pool: ''
    owned.node-restriction.kubernetes.io/6f2400d0cb83efa2711b87d28381dc0b: group
    owned.node-restriction.kubernetes.io/f63b82fa5995ba89ef29999c48819441: cluster
    theirs: '1'
  annotations: {}
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
  - key: steady
    effect: NoSchedule
host with a ledger and no marker:
  host: board-2
  cluster_tags:
    node-labeler:labels: if:host=board-2 rack=4
  profile: nodes+xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  reason: Labeled
  labels:
    owned.node-restriction.kubernetes.io/55d9a25a1193986bd1d11e49f7c19d4f: host
    rack: '4'
    theirs: '1'
  annotations:
    node-labeler/owned: '{"labels":{"host":["rack"]}}'
  taints:
  - key: theirs
    effect: NoSchedule
  - key: node.kubernetes.io/not-ready
    effect: NoSchedule
