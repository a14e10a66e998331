# Each daemon has its own sessions and resident tensors, and a DNS name of its own.
daemons: 1

image:
  # Where you pushed the image that deploy/docker/Dockerfile builds.
  repository: tensord
  # Empty means the release, with "-cuda" unless gpus is 0.
  tag: ""
  pullSecrets: []

# For each daemon. Unless this is 0, one that cannot use them refuses to start.
gpus: 1
# Lets a job's ranks span daemons. NCCL's sockets have no authentication, so a NetworkPolicy then
# opens them to this release's pods alone. The cluster's network plugin must enforce it.
collectives: false
# A daemon sizes its threads and its quotas by these limits.
resources:
  limits:
    cpu: 8
    memory: 32Gi

# An existing Secret with the keys tls.crt and tls.key.
tlsSecret: tensord
# An existing Secret with the key tokens. It may be the same one.
tokensSecret: tensord

# The volume for resident tensors, spilled and sleeping sessions, uploads and compiled kernels.
storage:
  size: 100Gi
  className: null

# Metrics have no authentication, and every pod that the network lets through can read them.
metrics: false
# After SIGTERM a daemon serves for drainSeconds, and then has saveSeconds to write its sessions to
# the volume. Allow for all its memory and that of its GPUs, at the volume's speed.
drainSeconds: 2
saveSeconds: 900
# More flags for the daemon, such as --session_memory=20000.
flags: []

nodeSelector: {}
tolerations: []
affinity: {}
runtimeClassName: null
