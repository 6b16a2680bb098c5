AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Penstock, the write path in front of Typesense. PostgreSQL and Typesense are your own.

Parameters:
  DatabaseSecretArn:
    Type: String
    AllowedPattern: arn:[\w-]+:secretsmanager:.+
    Description: The full ARN of a secret that holds PostgreSQL's URL, or RDS's JSON
  DatabaseAddress:
    Type: String
    Default: ""
    AllowedPattern: "[^@]*"
    Description: host:port/database, in place of the secret's. For one that RDS manages, or RDS Proxy
  DatabaseCaBundle:
    Type: String
    Default: ""
    Description: The name of a PEM file in infra/aws/certificates to trust for PostgreSQL
  TypesenseUrl:
    Type: String
    AllowedPattern: (https?://.+)?
    Description: One Typesense node, or several separated by commas. Empty once the cluster `default` is removed
  TypesenseSecretArn:
    Type: String
    AllowedPattern: (arn:[\w-]+:secretsmanager:.+)?
    Description: The full ARN of a secret that holds that Typesense's admin key
  ClusterSecretArns:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: (arn:[\w-]+:secretsmanager:.+)?
    Description: The secrets that hold other clusters' keys. One that ends in /* covers clusters yet to come
  OperatorSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:[\w-]+:secretsmanager:.+)?
    Description: The full ARN of a secret that holds the operator's key. Without one, /v1/operator does not exist
  TypesenseCaBundle:
    Type: String
    Default: ""
    Description: The name of a PEM file in infra/aws/certificates to trust for Typesense
  EmbeddingsUrl:
    Type: String
    Default: ""
    AllowedPattern: (https?://.+)?
    Description: An OpenAI-compatible endpoint, ending in /v1, for indexes with embedded fields
  EmbeddingsModels:
    Type: String
    Default: ""
    Description: The embedding models that tenants may name, separated by commas. Empty allows any
  EmbeddingsSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:[\w-]+:secretsmanager:.+)?
    Description: The full ARN of a secret that holds that endpoint's key, if it needs one
  WebhookAllow:
    Type: String
    Default: ""
    Description: Networks that webhooks may call although they are not public, as CIDRs separated by commas
  SecretsKeyArn:
    Type: String
    Default: ""
    Description: The KMS key of the secrets, unless it is the default one
  SubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: Private subnets, to run the functions in a VPC
  SecurityGroupIds:
    Type: CommaDelimitedList
    Default: ""
    Description: The functions' security groups in that VPC
  PublicUrl:
    Type: String
    Default: ""
    Description: Where callers reach the API, if a proxy in front of it changes the host
  MemorySize:
    Type: Number
    Default: 512
    MinValue: 256
    MaxValue: 10240
    Description: Megabytes for each function. Lambda gives CPU in proportion
  ApiConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: The most instances at once for all but searches, which bounds their connections. 0 sets no limit
  SearchConcurrency:
    Type: Number
    Default: 0
    MinValue: 0
    Description: The instances that are kept for searches, and the most at once. 0 is the same as ApiConcurrency
  SearchCutoffSeconds:
    Type: Number
    Default: 2
    MinValue: 0.01
    MaxValue: 5
    Description: How long Typesense may work on a search that sets no search_cutoff_ms
  ApiRateLimit:
    Type: Number
    Default: 500
    MinValue: 1
    Description: Requests a second to each route from all callers together, past which the gateway answers 429
  ApiBurstLimit:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: Requests that the gateway lets through at once, above that rate
  WorkerSchedule:
    Type: String
    Default: rate(1 minute)
    AllowedValues: [rate(1 minute), rate(15 minutes), rate(1 hour)]
    Description: How often the worker runs without a wake-up. A longer interval lets a database sleep
  WorkerConcurrency:
    Type: Number
    Default: 2
    MinValue: 2
    MaxValue: 1000
    Description: The most workers that SQS runs at once. Each writes to four indexes at a time
  MaxLagSeconds:
    Type: Number
    Default: 300
    MinValue: 60
    Description: An alarm fires when the oldest unsearchable write is older than this
  MaxTransactionSeconds:
    Type: Number
    Default: 600
    MinValue: 60
    Description: An alarm fires when a transaction has been open in PostgreSQL for longer than this
  AlarmEmail:
    Type: String
    Default: ""
    Description: An address to subscribe to the alarms
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1827, 3653]
    Description: How long logs are kept

Conditions:
  HasDatabaseCa: !Not [!Equals [!Ref DatabaseCaBundle, ""]]
  HasTypesenseCa: !Not [!Equals [!Ref TypesenseCaBundle, ""]]
  HasCertificates: !Or [!Condition HasDatabaseCa, !Condition HasTypesenseCa]
  HasEmbeddingsSecret: !Not [!Equals [!Ref EmbeddingsSecretArn, ""]]
  HasTypesenseSecret: !Not [!Equals [!Ref TypesenseSecretArn, ""]]
  HasClusterSecrets: !Not [!Equals [!Join ["", !Ref ClusterSecretArns], ""]]
  HasOperatorSecret: !Not [!Equals [!Ref OperatorSecretArn, ""]]
  HasSecretsKey: !Not [!Equals [!Ref SecretsKeyArn, ""]]
  InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
  LimitsApi: !Not [!Equals [!Ref ApiConcurrency, 0]]
  LimitsSearches: !Not [!Equals [!Ref SearchConcurrency, 0]]
  RunsEachMinute: !Equals [!Ref WorkerSchedule, rate(1 minute)]
  RunsEachHour: !Equals [!Ref WorkerSchedule, rate(1 hour)]
  HasEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [x86_64]
    MemorySize: !Ref MemorySize
    Layers: [!If [HasCertificates, !Ref Certificates, !Ref AWS::NoValue]]
    VpcConfig: !If
      - InVpc
      - { SubnetIds: !Ref SubnetIds, SecurityGroupIds: !Ref SecurityGroupIds }
      - !Ref AWS::NoValue
    Environment:
      # An empty variable counts as unset.
      Variables:
        DATABASE_SECRET_ID: !Ref DatabaseSecretArn
        DATABASE_ADDRESS: !Ref DatabaseAddress
        DATABASE_CA_BUNDLE: !If [HasDatabaseCa, !Sub "/opt/${DatabaseCaBundle}", !Ref AWS::NoValue]
        TYPESENSE_URL: !Ref TypesenseUrl
        TYPESENSE_SECRET_ID: !Ref TypesenseSecretArn
        TYPESENSE_CA_BUNDLE: !If [HasTypesenseCa, !Sub "/opt/${TypesenseCaBundle}", !Ref AWS::NoValue]
        EMBEDDINGS_URL: !Ref EmbeddingsUrl
        EMBEDDINGS_MODELS: !Ref EmbeddingsModels
        EMBEDDINGS_SECRET_ID: !Ref EmbeddingsSecretArn
        PENSTOCK_WEBHOOK_ALLOW: !Ref WebhookAllow
        PENSTOCK_QUEUE_URL: !Ref WakeQueue
        PENSTOCK_DEPLOYMENT: !Ref AWS::StackName
        # Empty means AWS itself. It is declared since `sam local` can set only declared variables.
        AWS_ENDPOINT_URL: ""

Resources:
  HttpApi:
    Type: AWS::Serverless::HttpApi
    Properties:
      # No StageName: a named stage would stay in each request's path.
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref ApiRateLimit
        ThrottlingBurstLimit: !Ref ApiBurstLimit

  ApiFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: api }
    Properties:
      Description: Stores writes, answers with receipts, and serves every route but searches
      # The whole workspace is the source of every function, so that they share one build.
      CodeUri: .
      Timeout: 29
      Role: !GetAtt ApiRole.Arn
      ReservedConcurrentExecutions: !If [LimitsApi, !Ref ApiConcurrency, !Ref AWS::NoValue]
      LoggingConfig: { LogGroup: !Ref ApiLogs }
      Environment:
        Variables:
          # An instance serves one request at a time.
          DATABASE_POOL_SIZE: 1
          # Makes glibc return large buffers to the system. By default it stops after the first.
          MALLOC_MMAP_THRESHOLD_: 524288
          # Counted after gzip. It keeps an import within the function's time.
          PENSTOCK_MAX_IMPORT_MIB: 32
          PENSTOCK_PUBLIC_URL: !Ref PublicUrl
          PENSTOCK_OPERATOR_SECRET_ID: !Ref OperatorSecretArn
      Events:
        # No Path or Method, which makes it the $default route.
        Everything:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi }

  # The same program as ApiFunction. Apart, searches have instances and connections that no write can
  # take, and each instance remembers more of the keys that it needs in an outage of PostgreSQL.
  SearchFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: api }
    Properties:
      Description: Serves searches
      CodeUri: .
      Timeout: 29
      Role: !GetAtt ApiRole.Arn
      ReservedConcurrentExecutions: !If
        - LimitsSearches
        - !Ref SearchConcurrency
        - !If [LimitsApi, !Ref ApiConcurrency, !Ref AWS::NoValue]
      LoggingConfig: { LogGroup: !Ref ApiLogs }
      Environment:
        Variables:
          DATABASE_POOL_SIZE: 1
          MALLOC_MMAP_THRESHOLD_: 524288
          PENSTOCK_SEARCH_CUTOFF: !Ref SearchCutoffSeconds
      Events:
        Search:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/v1/indexes/{index}/search" }
        MultiSearch:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/v1/multi_search" }
        TypesenseSearch:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/collections/{index}/documents/search" }
        TypesenseMultiSearch:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/multi_search" }
        SwiftypePublic:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/public/{proxy+}" }
        EngineSearch:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/search" }
        EngineSearchJson:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/search.json" }
        EngineSuggest:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/suggest" }
        EngineSuggestJson:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/suggest.json" }
        TypeSearch:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/document_types/{type}/search" }
        TypeSearchJson:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/document_types/{type}/search.json" }
        TypeSuggest:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/document_types/{type}/suggest" }
        TypeSuggestJson:
          Type: HttpApi
          Properties: { ApiId: !Ref HttpApi, Method: ANY, Path: "/api/v1/engines/{engine}/document_types/{type}/suggest.json" }

  WorkerFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: { Binary: worker }
    Properties:
      Description: Projects stored writes into Typesense, calls webhooks, and runs operators' tasks
      CodeUri: .
      Timeout: 60
      Role: !GetAtt WorkerRole.Arn
      LoggingConfig: { LogGroup: !Ref WorkerLogs }
      Environment:
        Variables:
          # One connection for each index being written, and one for maintenance.
          DATABASE_POOL_SIZE: 5
      # No retries, since the next scheduled invocation does the same work.
      EventInvokeConfig: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }
      Events:
        WakeUps:
          Type: SQS
          Properties:
            Queue: !GetAtt WakeQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: { MaximumConcurrency: !Ref WorkerConcurrency }
        EveryMinute:
          Type: ScheduleV2
          Properties:
            ScheduleExpression: !Ref WorkerSchedule
            # SAM would use the same name in every stack, and names must be unique in a region.
            OmitName: true
            Input: '{"detail-type": "Scheduled Event"}'
            RetryPolicy: { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 }

  Certificates:
    Type: AWS::Serverless::LayerVersion
    Condition: HasCertificates
    Properties:
      LayerName: !Sub ${AWS::StackName}-certificates
      Description: Certificate authorities to trust beside the public ones
      ContentUri: infra/aws/certificates

  WakeQueue:
    Type: AWS::SQS::Queue
    Properties:
      # Six times the worker's timeout, as AWS advises.
      VisibilityTimeout: 360
      MessageRetentionPeriod: 86400
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5 }

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /penstock/${AWS::StackName}/api
      RetentionInDays: !Ref LogRetentionDays

  WorkerLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /penstock/${AWS::StackName}/worker
      RetentionInDays: !Ref LogRetentionDays

  # The roles are written out, since those that SAM generates can access every log group and queue.
  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns: [!Ref CommonPolicy, !If [InVpc, !Ref VpcPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLogs.Arn
              - !If
                - HasOperatorSecret
                - Effect: Allow
                  Action: [secretsmanager:GetSecretValue]
                  Resource: !Ref OperatorSecretArn
                - !Ref AWS::NoValue

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      ManagedPolicyArns: [!Ref CommonPolicy, !If [InVpc, !Ref VpcPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: worker
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WorkerLogs.Arn
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt WakeQueue.Arn

  CommonPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [sqs:SendMessage]
            Resource: !GetAtt WakeQueue.Arn
          - Effect: Allow
            Action: [secretsmanager:GetSecretValue]
            Resource:
              - !Ref DatabaseSecretArn
              - !If [HasTypesenseSecret, !Ref TypesenseSecretArn, !Ref AWS::NoValue]
              - !If [HasEmbeddingsSecret, !Ref EmbeddingsSecretArn, !Ref AWS::NoValue]
          - !If
            - HasClusterSecrets
            - Effect: Allow
              Action: [secretsmanager:GetSecretValue]
              Resource: !Ref ClusterSecretArns
            - !Ref AWS::NoValue
          - !If
            - HasSecretsKey
            - Effect: Allow
              Action: [kms:Decrypt]
              Resource: !Ref SecretsKeyArn
              Condition:
                StringEquals: { kms:ViaService: !Sub "secretsmanager.${AWS::Region}.amazonaws.com" }
            - !Ref AWS::NoValue

  VpcPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: InVpc
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # Lambda requires these on every resource, to attach a function to a VPC.
          - Effect: Allow
            Action:
              - ec2:CreateNetworkInterface
              - ec2:DescribeNetworkInterfaces
              - ec2:DescribeSubnets
              - ec2:DeleteNetworkInterface
              - ec2:AssignPrivateIpAddresses
              - ec2:UnassignPrivateIpAddresses
            Resource: "*"
          # The condition key is set only on calls from a function's own code, which are denied.
          - Effect: Deny
            Action: [ec2:*]
            Resource: "*"
            Condition:
              ArnLike: { lambda:SourceFunctionArn: !Sub "arn:${AWS::Partition}:lambda:*:*:function:*" }

  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasEmail
    Properties: { TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail }

  LagAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Writes are not becoming searchable, or no worker reports. See docs/operations.md
      Namespace: Penstock
      MetricName: OldestOutboxAge
      Dimensions: [{ Name: Deployment, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      # One interval of the schedule, which is exact only to the minute, so one period may be empty.
      Period: !If [RunsEachMinute, 60, !If [RunsEachHour, 3600, 900]]
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref MaxLagSeconds
      # Missing data raises the alarm, since a dead worker reports nothing.
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  # This is separate from LagAlarm, because one tenant's misspelt model can keep it raised.
  EmbeddingWaitAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Writes are waiting for the embeddings provider. See docs/operations.md
      Namespace: Penstock
      MetricName: OldestEmbeddingWait
      Dimensions: [{ Name: Deployment, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: !If [RunsEachMinute, 60, !If [RunsEachHour, 3600, 900]]
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref MaxLagSeconds
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  HeldAuditAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Typesense holds many documents that PostgreSQL lacks. See docs/operations.md
      Namespace: Penstock
      MetricName: HeldAudits
      Dimensions: [{ Name: Deployment, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: !If [RunsEachMinute, 60, !If [RunsEachHour, 3600, 900]]
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      # A period that the schedule misses leaves the alarm as it was.
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  WrongClusterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A function points at another Typesense than the one that holds its indexes. See docs/operations.md
      Namespace: Penstock
      MetricName: MismatchedClusters
      Dimensions: [{ Name: Deployment, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: !If [RunsEachMinute, 60, !If [RunsEachHour, 3600, 900]]
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  LongTransactionAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A transaction has been open for long, and writes are slowing. See docs/operations.md
      Namespace: Penstock
      MetricName: OldestTransaction
      Dimensions: [{ Name: Deployment, Value: !Ref AWS::StackName }]
      Statistic: Maximum
      Period: !If [RunsEachMinute, 60, !If [RunsEachHour, 3600, 900]]
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref MaxTransactionSeconds
      TreatMissingData: ignore
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  WorkerErrorAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The worker keeps failing. See docs/operations.md
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref WorkerFunction }]
      Statistic: Sum
      Period: !If [RunsEachMinute, 60, !If [RunsEachHour, 3600, 900]]
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A wake-up failed five times. No write is lost. See docs/operations.md
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  ServerErrorAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The API answered 5xx in three minutes out of five. See docs/operations.md
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref HttpApi }]
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 5
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
      OKActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 2, "properties": {"title": "Alarms",
            "alarms": ["${LagAlarm.Arn}", "${EmbeddingWaitAlarm.Arn}", "${WorkerErrorAlarm.Arn}",
                       "${HeldAuditAlarm.Arn}", "${DeadLetterAlarm.Arn}", "${ServerErrorAlarm.Arn}",
                       "${LongTransactionAlarm.Arn}", "${WrongClusterAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "properties": {"title": "Age of the oldest write",
            "region": "${AWS::Region}", "period": 60, "stat": "Maximum",
            "annotations": {"horizontal": [{"label": "Alarm", "value": ${MaxLagSeconds}}]},
            "metrics": [["Penstock", "OldestOutboxAge", "Deployment", "${AWS::StackName}"],
                        ["Penstock", "OldestEmbeddingWait", "Deployment", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Backlog",
            "region": "${AWS::Region}", "period": 60, "stat": "Maximum",
            "metrics": [["Penstock", "Backlog", "Deployment", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Held audits and wrong clusters",
            "region": "${AWS::Region}", "period": 60, "stat": "Maximum",
            "metrics": [["Penstock", "HeldAudits", "Deployment", "${AWS::StackName}"],
                        ["Penstock", "MismatchedClusters", "Deployment", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Age of the oldest transaction",
            "region": "${AWS::Region}", "period": 60, "stat": "Maximum",
            "metrics": [["Penstock", "OldestTransaction", "Deployment", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Writes",
            "region": "${AWS::Region}", "period": 60, "stat": "Sum",
            "metrics": [["Penstock", "Accepted", "Deployment", "${AWS::StackName}"],
                        ["Penstock", "Projected", "Deployment", "${AWS::StackName}"],
                        ["Penstock", "Failed", "Deployment", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Requests",
            "region": "${AWS::Region}", "period": 60, "stat": "Sum",
            "metrics": [["AWS/ApiGateway", "Count", "ApiId", "${HttpApi}"],
                        ["AWS/ApiGateway", "4xx", "ApiId", "${HttpApi}"],
                        ["AWS/ApiGateway", "5xx", "ApiId", "${HttpApi}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Latency",
            "region": "${AWS::Region}", "period": 60,
            "metrics": [["AWS/ApiGateway", "Latency", "ApiId", "${HttpApi}", {"stat": "p50"}],
                        ["AWS/ApiGateway", "Latency", "ApiId", "${HttpApi}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Function errors and throttles",
            "region": "${AWS::Region}", "period": 60, "stat": "Sum",
            "metrics": [["AWS/Lambda", "Errors", "FunctionName", "${ApiFunction}"],
                        ["AWS/Lambda", "Throttles", "FunctionName", "${ApiFunction}"],
                        ["AWS/Lambda", "Errors", "FunctionName", "${SearchFunction}"],
                        ["AWS/Lambda", "Throttles", "FunctionName", "${SearchFunction}"],
                        ["AWS/Lambda", "Errors", "FunctionName", "${WorkerFunction}"],
                        ["AWS/Lambda", "Throttles", "FunctionName", "${WorkerFunction}"]]}},
          {"type": "log", "width": 24, "properties": {"title": "Warnings and errors",
            "region": "${AWS::Region}", "view": "table",
            "query": "SOURCE '${ApiLogs}' | SOURCE '${WorkerLogs}' | filter level in ['WARN', 'ERROR'] | fields @timestamp, message, error, request_id, index_id | sort @timestamp desc | limit 50"}}
        ]}

Outputs:
  Url:
    Description: The value of PENSTOCK_URL
    Value: !Sub https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  WorkerFunctionName:
    Description: Runs operators' tasks
    Value: !Ref WorkerFunction
  AlarmTopicArn:
    Description: Subscribe to it to hear of alarms
    Value: !Ref AlarmTopic
  DeadLetterQueueUrl:
    Description: Wake-ups that failed five times
    Value: !Ref DeadLetterQueue
  DashboardName:
    Description: In CloudWatch
    Value: !Ref Dashboard
