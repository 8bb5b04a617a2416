- id: node-labeler-check
  name: node-labeler check
  description: Find labels that a kubelet would refuse, and mistyped node-labeler tags.
  entry: node-labeler check
  language: python
  types: [text]
  exclude: \.(md|rst|adoc)$
