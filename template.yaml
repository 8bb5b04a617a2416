AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: node-labeler gives one cluster's Nodes the role labels and taints that their AWS tags ask for.

Metadata:
  cfn-lint:
    config:
      ignore_checks: [W1033] # It judges SecurityGroupIds' empty default, which the Rules keep from being used.

Parameters:
  ClusterName:
    Type: String
    AllowedPattern: "[0-9A-Za-z][A-Za-z0-9_-]{0,99}"
    ConstraintDescription: must be the cluster's name, in letters, digits, - and _
    Description: The cluster's name. Call the stack node-labeler-<ClusterName>, so that commands can find it.
  HookName:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_/-]{0,255}"
    Description: The lifecycle hook to answer. Empty means node-labeler-<ClusterName>.
  WaitSeconds:
    Type: Number
    Default: 300
    MinValue: 0
    MaxValue: 840
    Description: How long a launch waits for its Node before it leaves the instance to the sweep.
  AllowProtected:
    Type: String
    Default: ""
    Description: Protected label or taint keys that tags may set, separated by commas.
  DryRun:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Log the changes, write no Node, and continue every hook. Lifts no gate.
  SubnetIds:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]+(,subnet-[0-9a-f]+)*)?"
    ConstraintDescription: must be subnet ids separated by commas, with no spaces
    Description: Subnets for the functions, separated by commas. Needed when the API server is private.
  SecurityGroupIds:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]+(,sg-[0-9a-f]+)*)?"
    ConstraintDescription: must be security group ids separated by commas, with no spaces
    Description: Security groups for the functions, separated by commas. Needed with SubnetIds.
  CreateAccessEntry:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Give the functions' role an EKS access entry. Set false if the authentication mode is CONFIG_MAP.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The functions' processor. The built layer runs on either.

Rules:
  SubnetsNeedSecurityGroups:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: SubnetIds needs SecurityGroupIds, with a group that the API server admits.
  SecurityGroupsNeedSubnets:
    RuleCondition: !Not [!Equals [!Ref SecurityGroupIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SubnetIds, ""]]
        AssertDescription: SecurityGroupIds has no effect without SubnetIds.

Conditions:
  HasHookName: !Not [!Equals [!Ref HookName, ""]]
  InVpc: !Not [!Equals [!Ref SubnetIds, ""]]
  MakesAccessEntry: !Equals [!Ref CreateAccessEntry, "true"]

Globals:
  Function:
    Runtime: python3.13
    Handler: app.handler
    Architectures: [!Ref Architecture]
    Layers: [!Ref LabelerLayer]
    Environment:
      Variables:
        CLUSTER_NAME: !Ref ClusterName
        HOOK_NAME: !If [HasHookName, !Ref HookName, !Sub "node-labeler-${ClusterName}"]
        WAIT_SECONDS: !Ref WaitSeconds
        ALLOW_PROTECTED: !Ref AllowProtected
        DRY_RUN: !Ref DryRun

Resources:
  LabelerLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: !Ref Architecture
    Properties:
      Description: The node_labeler library and its pinned dependencies.
      ContentUri: layers/labeler
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64, arm64]
      RetentionPolicy: Delete

  # One role for both functions, so that the cluster needs one access entry.
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: labeler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ReadTags
                Effect: Allow
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                  - ec2:DescribeInstances
                Resource: "*" # These actions take no resource.
                Condition:
                  StringEquals: {aws:RequestedRegion: !Ref AWS::Region}
              - Sid: AnswerHooks
                Effect: Allow
                Action:
                  - autoscaling:CompleteLifecycleAction
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*
              - Sid: FindCluster
                Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
        - PolicyName: lambda
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Sid: DeadLetters
                Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeadLetters.Arn
              - !If
                - InVpc
                - Sid: NetworkInterfaces
                  Effect: Allow
                  Action:
                    - ec2:AssignPrivateIpAddresses
                    - ec2:CreateNetworkInterface
                    - ec2:DeleteNetworkInterface
                    - ec2:DescribeNetworkInterfaces
                    - ec2:DescribeSubnets
                    - ec2:UnassignPrivateIpAddresses
                  Resource: "*"
                  Condition:
                    # For the Lambda service alone: the key is set on calls from the function's own code.
                    "Null": {lambda:SourceFunctionArn: "true"}
                - !Ref AWS::NoValue

  AccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: MakesAccessEntry
    Properties:
      ClusterName: !Ref ClusterName
      PrincipalArn: !GetAtt Role.Arn
      KubernetesGroups: [node-labeler]

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

  LaunchFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Labels a starting instance's Node, then completes its lifecycle hook.
      CodeUri: functions/launch
      Role: !GetAtt Role.Arn
      Timeout: 900
      MemorySize: 256
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetters.Arn}

  LaunchRule:
    Type: AWS::Events::Rule
    Properties:
      Description: Launch lifecycle actions of node-labeler's hook.
      EventPattern:
        source: [aws.autoscaling]
        detail-type: [EC2 Instance-launch Lifecycle Action]
        detail:
          LifecycleHookName: [!If [HasHookName, !Ref HookName, !Sub "node-labeler-${ClusterName}"]]
      Targets:
        - Id: launch
          Arn: !GetAtt LaunchFunction.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  LaunchRulePermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref LaunchFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt LaunchRule.Arn

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref DeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetters.Arn
            Condition:
              ArnEquals:
                aws:SourceArn: [!GetAtt LaunchRule.Arn]

Outputs:
  HookName:
    Description: The name to give each group's launch lifecycle hook.
    Value: !If [HasHookName, !Ref HookName, !Sub "node-labeler-${ClusterName}"]
  RoleArn:
    Description: The functions' role, for aws-auth or an access entry of your own.
    Value: !GetAtt Role.Arn
  LogGroup:
    Description: Where the functions log.
    Value: !Ref Logs
  DeadLetterQueueUrl:
    Description: Events that could not be delivered or handled.
    Value: !Ref DeadLetters
