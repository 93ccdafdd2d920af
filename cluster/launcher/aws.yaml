# Ray's cluster launcher on AWS: a head and up to 32 spot workers, with private addresses only.
# Fill in each value that says CHANGE-ME, then: ray up cluster/launcher/aws.yaml. See docs/cluster.md.
cluster_name: sweeps
auth_mode: token  # `ray up` sends this machine's token to the nodes
max_workers: 32
idle_timeout_minutes: 2

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true  # run `ray up` inside the VPC, or over a VPN
  cache_stopped_nodes: false

cluster_synced_files: []

auth:
  ssh_user: ubuntu

docker:
  image: CHANGE-ME/exploration-sweeps:0.1.0
  container_name: ray
  pull_before_run: true

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # the head's cores are the driver's
    node_config: &machine
      InstanceType: m7i.xlarge
      ImageId: ami-CHANGE-ME  # Ubuntu with Docker
      SubnetIds: [subnet-CHANGE-ME]  # a private one
      # Lets in its own members, and port 22 from you. Left out, Ray opens port 22 to everyone.
      SecurityGroupIds: [sg-CHANGE-ME]
      # Gives S3 to every node, and EC2 and iam:PassRole to the head, so that no key is stored.
      IamInstanceProfile: {Name: CHANGE-ME}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 100}}
  spot:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      <<: *machine
      InstanceType: c7a.8xlarge
      InstanceMarketOptions: {MarketType: spot}

# Without these Ray would install its latest release over the image's.
setup_commands: []
worker_setup_commands: []
head_setup_commands:
  - pip install --user boto3

# The job server listens on the head's loopback; `ray dashboard` tunnels to it.
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --disable-usage-stats --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
