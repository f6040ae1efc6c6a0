# One installation is one tenant: all who hold a key share its channels, log and adapters.

image:
  repository: helivox
  # For the front ends, the training API and Ray's head. Empty is the chart's version and "-cpu".
  tag: ""
  # For whatever has a GPU. Empty is the chart's version and "-cuda".
  gpuTag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# It must be in the image. With auto, the language chooses among the default's three.
model: auto
# More HELIVOX_* variables, for every service.
settings: {}
# How long the calls under way may take after a pod is told to stop.
drainSeconds: 120

# For S3 by a web identity.
serviceAccountName: ""

keys:
  # With the keys operator, viewer, monitor and redis. Empty makes them once, and keeps them.
  # A tool that only renders the chart, as Argo CD does, cannot keep them and needs this.
  existingSecret: ""
  # With the key "keys": more NAME:ROLE:KEY, with commas between.
  namedSecret: ""

tls:
  enabled: true
  # With tls.crt, tls.key and ca.crt, for localhost and the services' names. Empty makes an authority.
  existingSecret: ""
  # Other names and addresses by which callers come.
  names: []
  addresses: []

store:
  # s3://BUCKET/PREFIX, in place of the volume.
  url: ""
  # Its keys become variables: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION, AWS_ENDPOINT_URL.
  credentialsSecret: ""
  existingClaim: ""
  size: 50Gi
  storageClass: ""
  accessMode: ReadWriteMany

redis:
  # With the key "url", for a Redis of your own. Turn its persistence off.
  existingSecret: ""
  image: valkey/valkey:9-alpine
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}

# For recordings and streams. They keep nothing.
frontend:
  enabled: true
  minReplicas: 2
  maxReplicas: 8
  targetCpuPercent: 70
  # Callers connect anew this often, so that new pods get their share. No call is cut.
  maxConnectionAgeSeconds: 300
  serviceType: ClusterIP
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

# The one front end that has the channels, the log and the audio.
live:
  enabled: true
  # channels.toml, and the SDP files that it names.
  files: {}
  # Where the channels take RTP and telemetry. These have no key.
  udpPorts: []
  tcpPorts: []
  # The networks that may reach those ports, and that it may reach for RTSP, voice and the webhook.
  peers: []
  # For multicast. The "restricted" pod standard forbids it, and no network policy guards it.
  hostNetwork: false
  # Runs the pod with no front end in it, for `helivox restore`.
  maintenance: false
  serviceType: ClusterIP
  size: 200Gi
  storageClass: ""
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}

pool:
  gpu: true
  minReplicas: 1
  maxReplicas: 4
  # Replicas that share one pod, and its GPU.
  replicasPerPod: 1
  # For each replica.
  threads: 4
  resources:
    requests: {cpu: "4", memory: 8Gi}
    limits: {memory: 16Gi}
  headResources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []

trainer:
  serviceType: ClusterIP
  resources:
    requests: {cpu: 100m, memory: 512Mi}
    limits: {memory: 4Gi}

worker:
  replicas: 1
  gpu: false
  threads: 4
  # It asks for little, so that it takes only the processor time that captions leave over.
  resources:
    requests: {cpu: 50m, memory: 4Gi}
    limits: {memory: 16Gi}
  nodeSelector: {}
  tolerations: []

networkPolicy:
  enabled: true
  # Who may reach the APIs and the metrics, as a policy's "from". Empty is anyone with a key.
  clients: []
  # With live.hostNetwork: the networks from which the nodes reach Redis.
  nodes: []
  # KubeRay's operator.
  operator:
    namespaceSelector: {}
    podSelector:
      matchLabels: {app.kubernetes.io/component: kuberay-operator}
  # Rules for S3 and a Redis of your own, as a policy's "egress".
  egress: []

# These need the Prometheus Operator, and Grafana's sidecar for dashboards.
monitoring:
  serviceMonitor: false
  rules: false
  dashboard: false
  labels: {}
