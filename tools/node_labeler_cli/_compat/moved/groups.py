from node_labeler.tags.clusters import CAPA_PREFIX
from node_labeler_cli.shared.groups import *
