from node_labeler_cli._compat.inventory import Inventory, Row
