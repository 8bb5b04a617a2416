from node_labeler.model import (
    KUBELET_LABELS,
    MAX_NAME,
    ROLE_PREFIX,
    key_problem,
    kubelet_may_set,
    value_problem,
)
