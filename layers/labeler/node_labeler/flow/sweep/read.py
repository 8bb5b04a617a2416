"""The reads of a sweep, which the commands make too."""

from node_labeler.decide.identity import IdentityRule, ids_to_try
from node_labeler.decide.snapshot import Snapshot
from node_labeler.flow.budget import INSTANCE_SECONDS, SweepBudget
from node_labeler.flow.context import Context
from node_labeler.flow.read import Reader
from node_labeler.flow.sweep.groups import groups_of_nodes, our_groups, possible_groups
from node_labeler.flow.sweep.schedule import in_reading_order
from node_labeler.flow.threads import Workers


def read_cluster(context: Context, workers: Workers, budget: SweepBudget) -> Snapshot:
    """Read every Node and every instance that belongs in the cluster, as a sweep does.

    The Nodes are read before the tags. The tags are therefore newer than every Node that was read, and a
    patch that is conditional on such a Node cannot undo newer work.
    """
    reader = Reader(context, workers, Snapshot(IdentityRule(""), context.clock()))
    reader.add_nodes(budget.nodes)
    reader.add_all_groups(budget.groups)
    # EKS may leave no time for every node group, so those reads start first and run beside the others.
    reader.start_sources(in_reading_order(reader.snapshot), budget.reads)
    reader.add_instances(
        {key for node in reader.snapshot.nodes for key in ids_to_try(node)}, budget.instances
    )
    reader.add_by_address(budget.instances)
    if reader.snapshot.groups_failure:
        # Other people's groups may be too many to list in time, and must not keep ours from being served.
        reader.add_groups_with_members(
            groups_of_nodes(reader.snapshot), budget.reads.sparing(INSTANCE_SECONDS)
        )
    ours = our_groups(reader.snapshot, context.settings)
    others = possible_groups(reader.snapshot, context.settings)
    reader.add_pools(ours, budget.reads)
    reader.add_our_hooks(ours, budget.reads)
    reader.add_other_groups(others, budget.reads)
    return reader.add_sources(ours | reader.snapshot.hooks.keys(), budget.reads)
