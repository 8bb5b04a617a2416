"""`Patient` as 0.1.0 had it, whose rows have a `Case`."""

from node_labeler_cli._compat.inventory import Inventory
from node_labeler_cli.doctor import patient

Check = patient.Check


class Patient(patient.Patient):
    _inventory_type = Inventory
