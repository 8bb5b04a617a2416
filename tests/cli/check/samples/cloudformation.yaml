Parameters:
  Arguments:
    Type: String
    Description: Such as --node-labels=node-role.kubernetes.io/description
    Default: --kubelet-extra-args --node-labels=node-role.kubernetes.io/REFUSED-1
Resources:
  Managed:
    Type: AWS::EKS::Nodegroup
    Properties:
      Labels:
        node-role.kubernetes.io/REFUSED-2: "true"
  Template:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        UserData:
          Fn::Base64: !Sub |
            #!/bin/bash
            /etc/eks/bootstrap.sh ${Cluster} ${Arguments} \
              --kubelet-extra-args '--node-labels=stack=${AWS::StackName},node-role.kubernetes.io/REFUSED-3='
