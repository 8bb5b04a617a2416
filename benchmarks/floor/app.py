"""The floor for a cold start: boto3 and Powertools alone, making the launch function's AWS calls."""

import os
from typing import Any

import boto3
from aws_lambda_powertools import Logger

logger = Logger()
autoscaling, ec2, eks = boto3.client("autoscaling"), boto3.client("ec2"), boto3.client("eks")


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    detail = event["detail"]
    eks.describe_cluster(name=os.environ["CLUSTER_NAME"])
    ec2.describe_instances(Filters=[{"Name": "instance-id", "Values": [detail["EC2InstanceId"]]}])
    autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[detail["AutoScalingGroupName"]])
    action = {
        key: detail[key] for key in ("AutoScalingGroupName", "LifecycleHookName", "LifecycleActionToken")
    }
    autoscaling.complete_lifecycle_action(LifecycleActionResult="CONTINUE", **action)
    logger.info("done")
    return {"results": []}
