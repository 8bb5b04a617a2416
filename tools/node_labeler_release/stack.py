"""The names that a deployed stack depends on."""

import json
from pathlib import Path
from typing import Any

from boto3 import Session
from cfnlint.decode import cfn_yaml  # type: ignore[import-untyped]
from samtranslator.parser.parser import Parser  # type: ignore[import-untyped]
from samtranslator.translator.translator import Translator  # type: ignore[import-untyped]

from node_labeler_release.record import REQUIRED, Interface


def read_template(path: Path) -> Interface:
    template = json.loads(json.dumps(cfn_yaml.load(str(path))))
    parameters = template.get("Parameters", {})
    return {
        "stack parameters": {
            name: "" if "Default" in spec else REQUIRED for name, spec in parameters.items()
        },
        "stack outputs": dict.fromkeys(template.get("Outputs", {}), ""),
        "stack logical ids": dict.fromkeys(_logical_ids(template), ""),
    }


def _logical_ids(template: dict[str, Any]) -> list[str]:
    """Those that are written, and those that SAM makes, for instance from a function's events."""
    written = list(template["Resources"])
    for resource in template["Resources"].values():
        for key in {"CodeUri", "ContentUri"} & resource.get("Properties", {}).keys():
            resource["Properties"][key] = "s3://bucket/key"  # As `sam deploy` leaves it.
    session = Session("dummy", "dummy", region_name="us-east-1")
    made = Translator({}, Parser(), boto_session=session).translate(template, {})["Resources"]
    # SAM gives each version of a layer a new id on purpose.
    return written + [name for name, each in made.items() if each["Type"] != "AWS::Lambda::LayerVersion"]
