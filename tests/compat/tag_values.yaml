# Tag values, and what each gives a Node. The results were recorded from release 0.3.0.
# Add rows freely. Change a result only for a break that the changelog explains.
#
# Each row sets one tag on `source`, by default the group. The instance is i-0bbb, an on-demand m5.large in the group gpu,
# unless the scene says otherwise. `group has` and the like are other tags that are already there.
# `role a` accepts any value that the Node has, and `role a=` insists on the empty one.

roles:
  tags:
    node-labeler:roles:
      "": []
      "gpu": [role gpu]
      "gpu=": [role gpu=]
      "worker=true": [role worker=true]
      "gpu worker=true": [role gpu, role worker=true]
      "worker=true gpu=": [role gpu=, role worker=true]
      "gpu = true": [role gpu=true]
      "'gpu'": [role gpu]
      'gpu="true"': [role gpu=true]
      "GPU": [role GPU]
      "1.10": [role 1.10]
      "True": [role True]
      "a_b.c-d": [role a_b.c-d]
      "gpu gpu": [role gpu]
      "node-role.kubernetes.io/gpu": [role gpu]
      "node-role.kubernetes.io/gpu=yes": [role gpu=yes]
      "if": [role if]
      "unless": [role unless]
      "until": [role until]
      "pool-name": [role pool-name]
      "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx": [role xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx]

wrong roles:
  tags:
    node-labeler:roles:
      "gpu= worker": wrong
      "gpu=1 gpu=2": wrong
      "x.io/gpu": wrong
      "gpu:NoSchedule": wrong
      "-gpu": wrong
      "gpu-": wrong
      "gpu!": wrong
      "gpu=a=b": wrong
      "=true": wrong
      "\u975e": wrong
      "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx": wrong
      "gpu:fast": wrong

labels:
  tags:
    node-labeler:labels:
      "": []
      "team=ml": [label team=ml]
      "spot=": [label spot=]
      "team=ml spot=": [label spot=, label team=ml]
      "team = ml": [label team=ml]
      'team="ml"': [label team=ml]
      "'team=ml'": [label team=ml]
      "version=1.10": [label version=1.10]
      "on=True": [label on=True]
      "x.io/b=c": [label x.io/b=c]
      "node-restriction.kubernetes.io/pci=true": [label node-restriction.kubernetes.io/pci=true]
      "node-role.kubernetes.io/gpu=": [role gpu=]
      "team=ml team=ml": [label team=ml]
      "if=pool": [label if=pool]
      "unless=a until=2020-01-05": [label unless=a, label until=2020-01-05]
      "node.kubernetes.io/lifecycle=spot": [label node.kubernetes.io/lifecycle=spot]
      "kubernetes.io/role=worker": [label kubernetes.io/role=worker]

wrong labels:
  tags:
    node-labeler:labels:
      "team": wrong
      "team=ml team=web": wrong
      "team=a:NoSchedule": wrong
      "team:ml": wrong
      "=ml": wrong
      "team=-ml": wrong
      "team=a/b": wrong
      "team=a=b": wrong
      "X.io/b=c": wrong
      "a/b/c=d": wrong
      "/b=c": wrong
      'team="two words"': wrong
      "team=xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx": wrong
      "team-": wrong

taints:
  tags:
    node-labeler:taints:
      "": []
      "a:NoSchedule": [taint a:NoSchedule]
      "a=b:NoSchedule": [taint a=b:NoSchedule]
      "a=:NoSchedule": [taint a:NoSchedule]
      "a=NoSchedule": [taint a:NoSchedule]
      "a:PreferNoSchedule": [taint a:PreferNoSchedule]
      "a=b:NoExecute": [taint a=b:NoExecute]
      "a:NO_SCHEDULE": [taint a:NoSchedule]
      "a:noschedule": [taint a:NoSchedule]
      "a:no-execute": [taint a:NoExecute]
      "a:PREFER_NO_SCHEDULE": [taint a:PreferNoSchedule]
      "a:prefer-no-schedule": [taint a:PreferNoSchedule]
      "a : NoSchedule": [taint a:NoSchedule]
      "a = b : NoSchedule": [taint a=b:NoSchedule]
      "a:'NoSchedule'": [taint a:NoSchedule]
      "x.io/b=1.10:NoSchedule": [taint x.io/b=1.10:NoSchedule]
      "a:NoSchedule a:NoExecute": [taint a:NoExecute, taint a:NoSchedule]
      "if:NoSchedule": [taint if:NoSchedule]
      "unless:NoExecute": [taint unless:NoExecute]
      "node-role.kubernetes.io/gpu:NoSchedule": [taint node-role.kubernetes.io/gpu:NoSchedule]
      "nvidia.com/gpu=true:NoSchedule": [taint nvidia.com/gpu=true:NoSchedule]

wrong taints:
  tags:
    node-labeler:taints:
      "a": wrong
      "a=b": wrong
      "a:": wrong
      "a:NoShedule": wrong
      "a:NoSchedule-": wrong
      "a=b:c:NoSchedule": wrong
      ":NoSchedule": wrong
      "a=1:NoSchedule a=2:NoSchedule": wrong
      "a=-b:NoSchedule": wrong
      "NoSchedule": wrong

annotations:
  tags:
    node-labeler:annotations:
      "": []
      "owner=ml": [annotation owner=ml]
      "owner=": [annotation owner=]
      "owner=a@b.io": ["annotation owner=a@b.io"]
      "url=https://x.io/a?b=c": ["annotation url=https://x.io/a?b=c"]
      "a=x:NoSchedule": [annotation a=x:NoSchedule]
      "a=unless:pool=a": [annotation a=unless:pool=a]
      'owner="ml"': [annotation owner=ml]
      "karpenter.sh/do-not-disrupt=true": [annotation karpenter.sh/do-not-disrupt=true]
      '{"note": "two words, and more"}': ["annotation note=two words, and more"]
      "{\"note\": \"'kept'\"}": ["annotation note='kept'"]
      "owner": wrong
      "owner=two words": wrong
      "-a=b": wrong
      "a=1 a=2": wrong

lists and objects:
  tags:
    node-labeler:roles:
      "a b": [role a, role b]
      "a,b": [role a, role b]
      "a, b": [role a, role b]
      "a;b": [role a, role b]
      " a  b ": [role a, role b]
      "a\tb\nc": [role a, role b, role c]
      "a,,b,": [role a, role b]
      '"a b"': [role a, role b]
      '["a", "b=c"]': [role a, role b=c]
      "['a', 'b']": [role a, role b]
      "[a, b]": wrong
      "[]": []
      "{}": []
      '{"a": "", "b": "c"}': [role a=, role b=c]
      '{"a": null}': [role a=]
      '{"a": true}': [role a=true]
      '["a"': wrong
      '[["a"]]': wrong
      "[1.10]": [role 1.10]
    node-labeler:labels:
      '["a=b", "c="]': [label a=b, label c=]
      '{"a": "b", "c": ""}': [label a=b, label c=]
      "{'a': 'b'}": [label a=b]
      '{"a": 1.10}': [label a=1.10]
      '{"a": true}': [label a=true]
      "{'a': True}": [label a=true]
      '{"a": ["b"]}': wrong
      '{"a": "b", "a": "c"}': wrong
      '{"a": "b"': wrong
      '"a=b c=d"': [label a=b, label c=d]
    node-labeler:taints:
      '["a=b:NoSchedule"]': [taint a=b:NoSchedule]
      '{"a": "b:NoSchedule"}': [taint a=b:NoSchedule]
      '{"a": "NoSchedule"}': [taint a:NoSchedule]
      '[{"key": "a", "value": "b", "effect": "NO_SCHEDULE"}]': [taint a=b:NoSchedule]
      '[{"key": "a", "effect": "NoExecute"}]': [taint a:NoExecute]
      '{"key": "a", "value": "b", "effect": "NoSchedule"}': [taint a=b:NoSchedule]
      '[{"key": "if", "value": "pool", "effect": "NO_SCHEDULE"}]': [taint if=pool:NoSchedule]
      '[{"key": "a", "value": "b"}]': wrong

keys:
  tags:
    Node-Labeler:Roles:
      "a": [role a]
    NODE-LABELER:TAINTS:
      "a:NoSchedule": [taint a:NoSchedule]
    node-labeler:roles:2:
      "a": [role a]
    node-labeler:labels:cost:
      "a=b": [label a=b]
    node-labeler:taints:web:
      "a:NoSchedule": [taint a:NoSchedule]
    node-labeler:annotations:2:
      "a=b": [annotation a=b]
    node-labeler:role:
      "a": wrong
    node-labeler:taint:
      "a:NoSchedule": wrong
    node-labeler:colour:
      "a": wrong
    node-labeler:facts:2:
      "group": wrong
    node-labeler:wait:2:
      "ready": wrong
    node_labeler:roles:
      "a": []
    roles:
      "a": []

facts:
  tags:
    node-labeler:facts:
      "": []
      "group": [label node-restriction.kubernetes.io/group=gpu]
      "capacity-type": [label node-restriction.kubernetes.io/capacity-type=on-demand]
      "instance-profile": [label node-restriction.kubernetes.io/instance-profile=nodes]
      "Capacity_Type": [label node-restriction.kubernetes.io/capacity-type=on-demand]
      "group, capacity-type": [label node-restriction.kubernetes.io/capacity-type=on-demand, label node-restriction.kubernetes.io/group=gpu]
      '["group"]': [label node-restriction.kubernetes.io/group=gpu]
      "zone": wrong
      "pool": wrong
      "group=gpu": wrong

facts that are missing, or are no label value:
  source: instance
  group: null
  ec2: {profile: nodes+a, capacity_type: spot}
  tags:
    node-labeler:facts:
      "group": []
      "instance-profile": [label node-restriction.kubernetes.io/instance-profile=nodes-a--5f1a536c37c7e5ea]
      "capacity-type": [label node-restriction.kubernetes.io/capacity-type=spot]

wait:
  tags:
    node-labeler:wait:
      "": []
      "ready": [wait for Ready]
      "Ready": [wait for Ready]
      "true": wrong
      "ready now": wrong

node-template tags are chosen:
  group has:
    k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/a: ""
    k8s.io/cluster-autoscaler/node-template/label/team: ml
    k8s.io/cluster-autoscaler/node-template/taint/b: c:NoSchedule
  tags:
    node-labeler:autoscaler-tags:
      "": []
      "roles": [role a=]
      "all": [label team=ml, role a=, taint b=c:NoSchedule]
      "ALL": [label team=ml, role a=, taint b=c:NoSchedule]
      "true": wrong

node-template tags:
  group has: {node-labeler:autoscaler-tags: all}
  tags:
    k8s.io/cluster-autoscaler/node-template/label/team:
      "ml": [label team=ml]
      "": [label team=]
      "not valid": []
      "a:NoSchedule": []
    k8s.io/cluster-autoscaler/node-template/taint/a:
      "b:NoSchedule": [taint a=b:NoSchedule]
      ":NoSchedule": [taint a:NoSchedule]
      "NoSchedule": [taint a:NoSchedule]
      "b:NO_EXECUTE": [taint a=b:NoExecute]
      "b": []
    k8s.io/cluster-autoscaler/node-template/labels/team:
      "ml": []
    k8s.io/cluster-autoscaler/node-template/label/topology.kubernetes.io/zone:
      "a": []
    k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/master:
      "": []
    k8s.io/cluster-autoscaler/node-template/resources/cpu:
      "4": []

references:
  group has: {Team: ml, Cost Center: "42", Owner: "R&D / ops", Script: "\u975e"}
  tags:
    node-labeler:roles:
      "@pool": [role gpu]
      "@POOL": [role gpu]
      "@pool-name": [role gpu]
      "@group": [role gpu]
      "@capacity-type": [role on-demand]
      "@instance_profile": [role nodes]
      "@instance-id": [role i-0bbb]
      "@instance-type": [role m5.large]
      "@instance-family": [role m5]
      "@image-id": [role ami-1]
      "@zone": [role us-east-1a]
      "@pool=true": [role gpu=true]
      "a=@pool": [role a=gpu]
      "node-role.kubernetes.io/@pool": [role gpu]
      "@tag:Team": [role ml]
      "@TAG:Team": [role ml]
      "@tag:team": []
      "@tag:Missing": []
      "@tag:Owner": [role R-D-ops--eb617e36c7597a90]
      "@poool": wrong
      "@": wrong
      "@tag:": wrong
      "a-@pool": wrong
      "@host": wrong
    node-labeler:labels:
      "a=@pool": [label a=gpu]
      "a=@tag:Team": [label a=ml]
      "a=@tag:team": [label a=ml]
      "a=@tag:CostCenter": [label a=42]
      "a=@tag:Owner": [label a=R-D-ops]
      "a=@tag:Script": []
      "a=@tag:Missing": []
      "node-restriction.kubernetes.io/a=@tag:team": []
      "node-restriction.kubernetes.io/a=@tag:Owner": [label node-restriction.kubernetes.io/a=R-D-ops--eb617e36c7597a90]
      "node-role.kubernetes.io/@group=": [role gpu=]
      "@pool=a": wrong
      "a=@nothing": wrong
      '{"a": "@zone"}': [label a=us-east-1a]
    node-labeler:taints:
      "a=@pool:NoSchedule": [taint a=gpu:NoSchedule]
      "a=@tag:Owner:NoSchedule": [taint a=R-D-ops--eb617e36c7597a90:NoSchedule]
      "a=@tag:Missing:NoSchedule": wrong
      "a=@tag:team:NoSchedule": wrong
      "@pool:NoSchedule": wrong
    node-labeler:annotations:
      "a=@tag:Owner": ["annotation a=R&D / ops"]
      "a=@tag:costcenter": [annotation a=42]
      "a=@tag:Missing": []
      "a=@nothing": wrong

conditions:
  group has: {Team: ml}
  tags:
    node-labeler:roles:
      "if:pool=gpu a": [role a]
      "if:pool=web a": []
      "if:pool=GPU a": []
      "if:pool=gp a": []
      "IF:POOL=gpu a": [role a]
      "if:pool='gpu' a": [role a]
      "if:pool-name=gpu a": [role a]
      "if:group=gpu a": [role a]
      "if:capacity-type=on-demand a": [role a]
      "if:capacity_type=ON_DEMAND a": [role a]
      "if:capacity-type=spot a": []
      "if:instance-profile=nodes a": [role a]
      "if:instance-id=i-0bbb a": [role a]
      "if:instance-id=i-0ccc a": []
      "if:instance-type=m5.large a": [role a]
      "if:instance-family=m5 a": [role a]
      "if:image-id=ami-1 a": [role a]
      "if:zone=us-east-1a a": [role a]
      "if:tag:Team=ml a": [role a]
      "if:tag:team=ml a": []
      "if:tag:Missing=ml a": []
      "unless:pool=gpu a": []
      "unless:pool=web a": [role a]
      "unless:tag:Missing=ml a": [role a]
      "a if:pool=gpu": [role a]
      "if:pool=web if:pool=gpu a": [role a]
      "if:pool=gpu if:zone=us-east-1a a": [role a]
      "if:pool=gpu if:zone=us-east-1b a": []
      "unless:pool=web unless:zone=us-east-1a a": []
      "if:pool=gpu unless:capacity-type=spot a": [role a]
      '["if:pool=gpu", "a"]': [role a]
    node-labeler:labels:
      "if:pool=gpu a=b": [label a=b]
      "if:pool=web a=b": []
      '{"if:pool": "gpu", "a": "b"}': [label a=b]
    node-labeler:taints:
      "if:pool=gpu a:NoSchedule": [taint a:NoSchedule]
      "unless:pool=gpu a:NoSchedule": []
      "if:pool=web a=@tag:Missing:NoSchedule": []
    node-labeler:annotations:
      "if:pool=gpu a=b": [annotation a=b]
      "if:pool=web a=b": []
    node-labeler:facts:
      "if:pool=gpu group": [label node-restriction.kubernetes.io/group=gpu]
    node-labeler:wait:
      "if:pool=gpu ready": [wait for Ready]

wrong conditions, and wrong items behind a condition:
  tags:
    node-labeler:roles:
      "if:pool a": wrong
      "if:pool= a": wrong
      "if:poool=gpu a": wrong
      "if:pool=g* a": wrong
      "if:pool!=gpu a": wrong
      "if:pool=a=b a": wrong
      "if:capacity-type=cheap a": wrong
      "unless:pool a": wrong
      "if:host=a a": wrong
      "if:pool=gpu": []
    node-labeler:taints:
      "if:pool=gpu a:NoShedule": wrong
      "if:pool=web a:NoShedule": []
      "if:pool=web,gpu a:NoSchedule": wrong
      "if:pool=web,ml a:NoSchedule": []

conditions on values that hold other characters:
  group has: {A: my team, B: "[web (eu)]", C: "_prod", D: "!prod", E: "R&D / ops"}
  tags:
    node-labeler:roles:
      "if:tag:A=my-team a": [role a]
      "if:tag:A=myteam a": []
      "if:tag:B=web-eu a": [role a]
      "if:tag:C=prod a": []
      "if:tag:C=_prod a": [role a]
      "if:tag:D=prod a": []
      "if:tag:E=R-D-ops a": [role a]

a pool that Terraform named:
  source: cluster
  group: gpu-20260102030405060700000001
  tags:
    node-labeler:roles:
      "@pool": [role gpu-20260102030405060700000001]
      "@pool-name": [role gpu]
      "@group": [role gpu-20260102030405060700000001]
      "if:pool=gpu a": [role a]
      "if:pool=gpu-20260102030405060700000001 a": [role a]
      "if:pool-name=gpu a": [role a]
      "if:group=gpu a": []
      "unless:pool=gpu a": []

# From 0.4.0 on, pool-name drops these tools' parts too. A condition on the full name matched before, and still does.
a pool that Pulumi named:
  source: cluster
  group: gpu-1a2b3c4
  tags:
    node-labeler:roles:
      "@pool": [role gpu-1a2b3c4]
      "@pool-name": [role gpu]
      "if:pool-name=gpu a": [role a]
      "if:pool-name=gpu-1a2b3c4 a": [role a]

a pool that CloudFormation named:
  source: cluster
  group: gpu-NodeGroup-Qw3Er5Ty7Ui9
  group has: {aws:cloudformation:logical-id: NodeGroup}
  tags:
    node-labeler:roles:
      "@pool-name": [role gpu-NodeGroup]
      "if:pool=gpu-NodeGroup a": [role a]
      "if:pool-name=gpu-NodeGroup-Qw3Er5Ty7Ui9 a": [role a]

a managed node group's pool:
  source: cluster
  group: eks-ml-1234
  group has: {eks:nodegroup-name: ml-20260102030405060700000001}
  tags:
    node-labeler:roles:
      "@pool": [role ml-20260102030405060700000001]
      "@pool-name": [role ml]
      "@group": [role eks-ml-1234]

eksctl's pool:
  source: cluster
  group has: {alpha.eksctl.io/nodegroup-name: ml}
  tags:
    node-labeler:roles:
      "@pool": [role ml]
      "@pool-name": [role ml]

kOps's pool:
  source: cluster
  group has: {kops.k8s.io/instancegroup: ml}
  tags:
    node-labeler:roles:
      "@pool": [role ml]
      "@pool-name": [role ml]

Karpenter's pool:
  source: cluster
  group: null
  instance has: {karpenter.sh/nodepool: burst}
  tags:
    node-labeler:roles:
      "@pool": [role burst]
      "@pool-name": [role burst]
      "@group": []
      "if:pool=burst a": [role a]

Auto Mode's pool:
  source: cluster
  group: null
  instance has: {eks:kubernetes-node-pool-name: general}
  tags:
    node-labeler:roles:
      "@pool": [role general]
      "@pool-name": [role general]

an instance in a group cannot name its pool:
  source: cluster
  instance has: {karpenter.sh/nodepool: burst}
  tags:
    node-labeler:roles:
      "@pool": [role gpu]
      "@pool-name": [role gpu]

a pool that is not known:
  source: cluster
  group: null
  instance has: {Name: lone}
  tags:
    node-labeler:roles:
      "@pool": []
      "if:pool=gpu a": []
      "unless:pool=gpu a": []
    node-labeler:labels:
      "unless:pool=gpu a=b": [label a=b]
    node-labeler:taints:
      "unless:pool=gpu a:NoSchedule": [taint a:NoSchedule]
      "a=@pool:NoSchedule": wrong

a role that is too long:
  group: xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx
  tags:
    node-labeler:roles:
      "@group": [role xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx--c71bd109227e2343]
    node-labeler:labels:
      "a=@group": [label a=xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx]

protected keys:
  group has: {Role: master}
  tags:
    node-labeler:roles:
      "control-plane": wrong
      "controlplane": wrong
      "master": wrong
      "etcd": wrong
      "@tag:Role": wrong
    node-labeler:labels:
      "kubernetes.io/role=master": wrong
      "node.kubernetes.io/exclude-from-external-load-balancers=": wrong
      "topology.kubernetes.io/zone=a": wrong
      "kubernetes.io/hostname=a": wrong
      "karpenter.sh/nodepool=a": [label karpenter.sh/nodepool=a]
      "node-restriction.kubernetes.io/group=a": wrong
      "node-restriction.kubernetes.io/node-labeler=paused": wrong
      "owned.node-restriction.kubernetes.io/a=group": wrong
    node-labeler:taints:
      "node.kubernetes.io/not-ready:NoSchedule": wrong
      "node.cilium.io/agent-not-ready:NoSchedule": wrong
      "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler:NoSchedule": wrong
    node-labeler:annotations:
      "node-labeler/owned=a": wrong

protected keys that are allowed:
  allow protected: [master, topology.kubernetes.io/zone, node-restriction.kubernetes.io/group]
  tags:
    node-labeler:roles:
      "master": [role master]
      "etcd": wrong
    node-labeler:labels:
      "topology.kubernetes.io/zone=a": [label topology.kubernetes.io/zone=a]
      "node-restriction.kubernetes.io/group=a": wrong

the group against the weaker sources:
  cluster has: {node-labeler:labels: team=cluster}
  tags:
    node-labeler:labels:
      "team=group": [label team=group]
      "other=group": [label other=group]
      "": []
    node-labeler:labels:2:
      "team=group": [label team=group]
      "other=group": [label other=group, label team=cluster]

the instance against the cluster:
  source: instance
  cluster has: {node-labeler:labels: team=cluster}
  tags:
    node-labeler:labels:
      "other=instance": [label other=instance]
    node-labeler:labels:2:
      "team=instance": [label team=instance]

the instance against the node group:
  source: instance
  node group has: {node-labeler:labels: team=managed}
  tags:
    node-labeler:labels:
      "other=instance": [label team=managed]
      "wrong": [label team=managed]
    node-labeler:labels:2:
      "team=instance other=instance": [label other=instance, label team=managed]

the node group against the group:
  source: node group
  group has: {node-labeler:labels: team=group}
  tags:
    node-labeler:labels:
      "other=managed": [label team=group]
    node-labeler:labels:2:
      "team=managed other=managed": [label other=managed, label team=group]

two tags of one source:
  group has: {node-labeler:labels: team=ml}
  tags:
    node-labeler:labels:2:
      "team=ml": [label team=ml]
      "team=web": wrong
      "tier=gold": [label team=ml, label tier=gold]
      "if:pool=web team=web": [label team=ml]

hosts:
  source: cluster
  host: board-1
  cluster has: {Site: lab}
  tags:
    node-labeler:roles:
      "a": []
      "if:host=board-1 a": [role a]
      "if:host=board-2 a": []
      "if:host=board a": []
      "if:host-prefix=board- a": [role a]
      "if:host-prefix=rack- a": []
      "if:pool=gpu a": []
      "unless:host=board-2 a": []
      "if:host-prefix=board- unless:host=board-1 a": []
      "if:host=board-1 if:tag:Site=lab a": [role a]
      "if:host=board-1 @pool": []
    node-labeler:labels:
      "if:host=board-1 site=@tag:Site": [label site=lab]
    node-labeler:taints:
      "if:host=board-1 a:NoSchedule": [taint a:NoSchedule]
      "if:host=board-1 a:NoShedule": wrong
      "if:host=board-2 a:NoShedule": []
    node-labeler:annotations:
      "if:host=board-1 a=b": [annotation a=b]

a host's tag on an instance:
  source: cluster
  tags:
    node-labeler:roles:
      "if:host-prefix=ip- a": []
      "unless:host=board-1 a": [role a]
