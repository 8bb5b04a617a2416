#!/bin/bash
# It isn't this: --node-labels=node-role.kubernetes.io/comment
ID=$(cat /etc/id) # nor this: --node-labels=node-role.kubernetes.io/comment
LABELS="id=$ID,node-role.kubernetes.io/REFUSED-1=true"
SELECTOR=node-role.kubernetes.io/selector
/etc/eks/bootstrap.sh prod --kubelet-extra-args "--node-labels=$LABELS,zone=$(cut -d, -f1 /etc/zone) --v=2"
echo 'KUBELET_EXTRA_ARGS=--node-labels=node-role.kubernetes.io/REFUSED-2' > /etc/default/kubelet
cat >/etc/rancher/rke2/config.yaml <<EOF
node-label:
  - node-role.kubernetes.io/REFUSED-3=true
EOF
kubectl label node "$ID" node-role.kubernetes.io/by-kubectl=
