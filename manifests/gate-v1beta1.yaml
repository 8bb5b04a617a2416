# The gate, with no change to user data: each selected Node is born with a taint that the labeler lifts.
# Edit the binding's objectSelector, and deploy the stack first: nothing else lifts the taint.
# gate-v1.yaml is for Kubernetes 1.36 and later; gate-v1beta1.yaml for 1.34 and 1.35 with the beta API on.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: node-labeler-gate
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [nodes]
  matchConditions:
    - name: not-gated-yet
      expression: >-
        !object.?spec.?taints.orValue([]).exists(taint,
          taint.key == "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler")
  mutations:
    # A taint is all that may be added here: NodeRestriction would refuse a Node born with a role.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.taints) ? [] : [JSONPatch{op: "add", path: "/spec/taints", value: []}]) +
          [JSONPatch{op: "add", path: "/spec/taints/-", value: {
            "key": "startup-taint.cluster-autoscaler.kubernetes.io/node-labeler", "effect": "NoSchedule"}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: node-labeler-gate
spec:
  policyName: node-labeler-gate
  matchResources:
    objectSelector:
      matchLabels:
        eks.amazonaws.com/nodegroup: gpu
