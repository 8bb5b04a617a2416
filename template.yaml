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
    Description: The cluster's name. Call the stack node-labeler-<ClusterName>, with - for any _, so that commands find it.
  HookName:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9_/-]{0,255}"
    Description: The lifecycle hook to answer. Empty means node-labeler-<ClusterName>.
  KubeconfigSecret:
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9/_+=.@:-]{0,2048}"
    ConstraintDescription: must be a secret's name or full ARN
    Description: Empty for EKS. Otherwise the name or full ARN of a Secrets Manager secret that holds a kubeconfig.
  VpcId:
    Type: String
    Default: ""
    AllowedPattern: "(vpc-[0-9a-f]+)?"
    Description: The nodes' VPC. Needed with KubeconfigSecret; on EKS it is the cluster's.
  NodeIdentity:
    Type: String
    Default: name
    AllowedValues: [name, address]
    Description: How a Node proves which instance it is. address allows custom Node names, and trusts the kubelet.
  TrustInstanceTags:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Set false where nodes may call ec2:CreateTags, as under Cluster API's default role.
  ReadClusterTags:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Read the tags of the cluster (off EKS, of KubeconfigSecret) and of its managed node groups.
  WatchInstances:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Label each new Node as it registers, even with no hook. With false, such a Node waits up to a minute for its labels and taints.
  BatchLaunches:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: >-
      Send events through SQS, up to 100 to an invocation, for bursts and low concurrency quotas. A quiet queue can add
      20 s. While eight batches wait for Nodes, the next waits for one of them to end, which can take WaitSeconds.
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
  MaxRemovals:
    Type: String
    Default: "0"
    AllowedPattern: "(0|unlimited)?"
    ConstraintDescription: >-
      must be 0 or unlimited. Losses are not counted, because any other limit would let a mistake strip a small pool,
      or a large one in slices. Set 0, so that every loss waits for approval
    Description: With 0 or empty, a serving Node loses no label or taint until someone approves. With unlimited, every loss counts as approved.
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
  AlarmTopicArn:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:.+)?"
    ConstraintDescription: must be an SNS topic's ARN
    Description: The SNS topic that the alarms notify. Empty means a topic of the stack's own.
  Architecture:
    Type: String
    Default: x86_64
    AllowedValues: [x86_64, arm64]
    Description: The functions' processor. The built layer runs on either.
  PermissionsBoundary:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:iam::([0-9]{12}|aws):policy/.+)?"
    ConstraintDescription: must be an IAM policy's ARN
    Description: The permissions boundary for the functions' role.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How many days the functions' logs are kept.

Rules:
  SecretNeedsVpc:
    RuleCondition: !Not [!Equals [!Ref KubeconfigSecret, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref VpcId, ""]]
        AssertDescription: KubeconfigSecret needs VpcId, the VPC that the nodes run in.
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
  OnEks: !Equals [!Ref KubeconfigSecret, ""]
  SecretIsArn: !Equals [!Select [0, !Split [":", !Ref KubeconfigSecret]], arn]
  MakesAccessEntry: !And [!Condition OnEks, !Equals [!Ref CreateAccessEntry, "true"]]
  ReadsClusterTags: !Equals [!Ref ReadClusterTags, "true"]
  ReadsNodeGroups: !And [!Condition OnEks, !Condition ReadsClusterTags]
  WatchesInstances: !Equals [!Ref WatchInstances, "true"]
  Batches: !Equals [!Ref BatchLaunches, "true"]
  InvokesDirectly: !Not [!Condition Batches]
  InvokesForInstances: !And [!Condition WatchesInstances, !Condition InvokesDirectly]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  MakesAlarmTopic: !Equals [!Ref AlarmTopicArn, ""]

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
        KUBECONFIG_SECRET: !Ref KubeconfigSecret
        VPC_ID: !Ref VpcId
        NODE_IDENTITY: !Ref NodeIdentity
        TRUST_INSTANCE_TAGS: !Ref TrustInstanceTags
        WAIT_SECONDS: !Ref WaitSeconds
        ALLOW_PROTECTED: !Ref AllowProtected
        DRY_RUN: !Ref DryRun
        MAX_REMOVALS: !Ref MaxRemovals
        READ_CLUSTER_TAGS: !Ref ReadClusterTags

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
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundary, !Ref AWS::NoValue]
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
                  - autoscaling:DescribeLifecycleHooks
                  - autoscaling:DescribeWarmPool
                  - ec2:DescribeInstances
                Resource: "*" # These actions take no resource.
                Condition:
                  StringEquals: {aws:RequestedRegion: !Ref AWS::Region}
              - Sid: AnswerHooks
                Effect: Allow
                Action:
                  - autoscaling:CompleteLifecycleAction
                  - autoscaling:RecordLifecycleActionHeartbeat
                Resource: !Sub arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*
              - !If
                - OnEks
                - Sid: FindCluster
                  Effect: Allow
                  Action: eks:DescribeCluster
                  Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}
                - Sid: ReadKubeconfig
                  Effect: Allow
                  Action:
                    - secretsmanager:GetSecretValue
                    - !If [ReadsClusterTags, secretsmanager:DescribeSecret, !Ref AWS::NoValue]
                  Resource: !If
                    - SecretIsArn
                    - !Ref KubeconfigSecret
                    - !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${KubeconfigSecret}-??????
              - !If
                - ReadsNodeGroups
                - Sid: ReadNodeGroups
                  Effect: Allow
                  Action: eks:DescribeNodegroup
                  Resource: !Sub arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:nodegroup/${ClusterName}/*/*
                - !Ref AWS::NoValue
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
                - Batches
                - Sid: LaunchQueue
                  Effect: Allow
                  Action: [sqs:DeleteMessage, sqs:GetQueueAttributes, sqs:ReceiveMessage]
                  Resource: !GetAtt LaunchQueue.Arn
                - !Ref AWS::NoValue
              - Sid: NetworkInterfaces
                Effect: Allow
                Action:
                  - !If [InVpc, ec2:AssignPrivateIpAddresses, !Ref AWS::NoValue]
                  - !If [InVpc, ec2:CreateNetworkInterface, !Ref AWS::NoValue]
                  # Lambda deletes its interfaces with this role, up to 20 minutes after SubnetIds is cleared.
                  - ec2:DeleteNetworkInterface
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeSubnets
                  - ec2:UnassignPrivateIpAddresses
                Resource: "*"
                Condition:
                  # For the Lambda service alone: the key is set on calls from the function's own code.
                  "Null": {lambda:SourceFunctionArn: "true"}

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
      RetentionInDays: !Ref LogRetentionDays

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
          Arn: !If [Batches, !GetAtt LaunchQueue.Arn, !GetAtt LaunchFunction.Arn]
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  LaunchRulePermission:
    Type: AWS::Lambda::Permission
    Condition: InvokesDirectly
    Properties:
      FunctionName: !Ref LaunchFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt LaunchRule.Arn

  InstanceRule:
    Type: AWS::Events::Rule
    Condition: WatchesInstances
    Properties:
      Description: Every instance of the region that starts running.
      EventPattern:
        source: [aws.ec2]
        detail-type: [EC2 Instance State-change Notification]
        detail:
          state: [running]
      Targets:
        - Id: launch
          Arn: !If [Batches, !GetAtt LaunchQueue.Arn, !GetAtt LaunchFunction.Arn]
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  InstanceRulePermission:
    Type: AWS::Lambda::Permission
    Condition: InvokesForInstances
    Properties:
      FunctionName: !Ref LaunchFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt InstanceRule.Arn

  LaunchQueue:
    Type: AWS::SQS::Queue
    Condition: Batches
    Properties:
      SqsManagedSseEnabled: true
      VisibilityTimeout: 5401 # Six function timeouts and the batching window, as Lambda advises.
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 5}

  LaunchBatches:
    Type: AWS::Lambda::EventSourceMapping
    Condition: Batches
    Properties:
      FunctionName: !Ref LaunchFunction
      EventSourceArn: !GetAtt LaunchQueue.Arn
      BatchSize: 100
      MaximumBatchingWindowInSeconds: 1
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 8} # Leaves room for the sweep under a new account's quota of 10.

  SweepFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Each minute, answers waiting hooks, repairs drift and follows tag changes.
      CodeUri: functions/sweep
      Role: !GetAtt Role.Arn
      Timeout: 55
      MemorySize: 1024
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Split [",", !Ref SubnetIds]
          SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]
        - !Ref AWS::NoValue
      # A late or failed sweep is worth nothing once the next is due.
      EventInvokeConfig: {MaximumEventAgeInSeconds: 60, MaximumRetryAttempts: 0}
      Events:
        EachMinute:
          Type: Schedule
          Properties:
            Schedule: rate(1 minute)
            RetryPolicy: {MaximumEventAgeInSeconds: 60, MaximumRetryAttempts: 0}

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  # Keep this name: after a rename, deleting the old resource would clear the queue's new policy.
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
                aws:SourceArn:
                  - !GetAtt LaunchRule.Arn
                  - !If [WatchesInstances, !GetAtt InstanceRule.Arn, !Ref AWS::NoValue]

  LaunchQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: Batches
    Properties:
      Queues: [!Ref LaunchQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt LaunchQueue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt LaunchRule.Arn
                  - !If [WatchesInstances, !GetAtt InstanceRule.Arn, !Ref AWS::NoValue]

  # It is not encrypted, because CloudWatch cannot publish to a topic under the key that AWS manages.
  AlarmTopic:
    Type: AWS::SNS::Topic
    Condition: MakesAlarmTopic

  AlarmTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Condition: MakesAlarmTopic
    Properties:
      Topics: [!Ref AlarmTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Alarms
            Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref AlarmTopic
            Condition:
              StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}

  HeldAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub >-
        Instances of ${ClusterName} are held in Pending:Wait by a wrong tag, a missing right, an outage,
        or a Node that never joined or is not Ready.
        Run node-labeler doctor --cluster ${ClusterName}, and fix what it names. The next sweep lets them in.
        To see what the functions logged, run aws logs tail ${Logs} --since 10m --filter-pattern held
      Namespace: NodeLabeler
      MetricName: HeldInstances
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: ignore
      AlarmActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      OKActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]

  GatedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub >-
        A Node of ${ClusterName} has been gated for over 10 minutes and takes no pods. Run node-labeler plan
        --cluster ${ClusterName} to see the cause and the way out.
      Namespace: NodeLabeler
      MetricName: LongGatedNodes
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: ignore
      AlarmActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      OKActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]

  BlockedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub >-
        Serving Nodes of ${ClusterName} cannot follow their tags until someone acts: a tag is wrong, a write is
        refused, or a change needs approval. Run node-labeler plan --cluster ${ClusterName} to see the cause and
        the fix. kubectl describe node shows them too.
      Namespace: NodeLabeler
      MetricName: BlockedNodes
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: ignore
      AlarmActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      OKActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]

  SweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub >-
        No sweep of ${ClusterName} has completed for 5 minutes, so lost events and drift go unrepaired. Run
        node-labeler doctor --cluster ${ClusterName}, and then aws logs tail ${Logs} --since 10m to see what the
        sweeps met. If the log is silent, check the schedule and the account's Lambda concurrency: without
        heartbeats, held instances enter service unlabelled or, on an ABANDON hook, are terminated.
      Namespace: NodeLabeler
      MetricName: SweepsCompleted
      Dimensions: [{Name: Cluster, Value: !Ref ClusterName}]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      OKActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]

  ErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub >-
        A node-labeler function of ${ClusterName} crashed or timed out. To see why, run aws logs tail ${Logs}
        --since 1h --filter-pattern '?Traceback ?timeout ?"timed out" ?OutOfMemory'. If it ran out of memory,
        raise MemorySize in template.yaml or, with Terraform, the variable launch_memory_size or
        sweep_memory_size. Otherwise report it as a bug.
      Metrics:
        - {Id: errors, Expression: "SUM([launch, sweep])"}
        - Id: launch
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref LaunchFunction}]
            Period: 900
            Stat: Sum
        - Id: sweep
          ReturnData: false
          MetricStat:
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref SweepFunction}]
            Period: 900
            Stat: Sum
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      OKActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub >-
        Launch events of ${ClusterName} could not be delivered or read. The sweep covers their instances. To see
        the cause, run aws sqs receive-message --queue-url ${DeadLetters} --message-attribute-names All. Fix it,
        and purge the queue.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]
      OKActions: [!If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Seconds from registration to label", "region": "${AWS::Region}", "period": 60, "metrics": [
              ["NodeLabeler", "TimeToLabel", "Cluster", "${ClusterName}", {"stat": "p50"}],
              ["NodeLabeler", "TimeToLabel", "Cluster", "${ClusterName}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Outcomes by reason", "region": "${AWS::Region}", "stacked": true, "metrics": [
              [{"id": "outcomes", "expression": "SEARCH('{NodeLabeler,Cluster,Reason} MetricName=\"Outcomes\" Cluster=\"${ClusterName}\"', 'Sum', 60)"}]]}},
          {"type": "metric", "width": 12, "height": 6, "properties": {
            "title": "Held instances, and long-gated and blocked Nodes", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["NodeLabeler", "HeldInstances", "Cluster", "${ClusterName}"],
              ["NodeLabeler", "LongGatedNodes", "Cluster", "${ClusterName}"],
              ["NodeLabeler", "BlockedNodes", "Cluster", "${ClusterName}"]]}},
          {"type": "alarm", "width": 12, "height": 6, "properties": {"title": "Alarms", "alarms": [
            "${HeldAlarm.Arn}", "${GatedAlarm.Arn}", "${BlockedAlarm.Arn}",
            "${SweepAlarm.Arn}", "${ErrorsAlarm.Arn}", "${DeadLettersAlarm.Arn}"]}}
        ]}

Outputs:
  Version:
    Description: The release of node-labeler.
    Value: 0.4.0
  HookName:
    Description: The name to give each group's launch lifecycle hook.
    Value: !If [HasHookName, !Ref HookName, !Sub "node-labeler-${ClusterName}"]
  RoleArn:
    Description: The functions' role, for aws-auth or an access entry of your own.
    Value: !GetAtt Role.Arn
  LaunchFunction:
    Description: The function that node-labeler doctor probes.
    Value: !Ref LaunchFunction
  LogGroup:
    Description: Where the functions log.
    Value: !Ref Logs
  DeadLetterQueueUrl:
    Description: Events that could not be delivered or handled.
    Value: !Ref DeadLetters
  AlarmTopic:
    Description: The SNS topic that the alarms notify. They reach nobody until it has a subscriber.
    Value: !If [MakesAlarmTopic, !Ref AlarmTopic, !Ref AlarmTopicArn]
