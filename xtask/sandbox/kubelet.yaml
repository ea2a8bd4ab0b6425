apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509:
    clientCAFile: "@SANDBOX@/pki/ca.crt"
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
volumePluginDir: /var/lib/volume-plugins

clusterDNS: ["@NODE_IP@"]
clusterDomain: cluster.local
# The host's name servers are out of reach.
resolvConf: ""

# The machine is shared with its owner: take it as it is.
failSwapOn: false
oomScoreAdj: 0
evictionHard:
  imagefs.available: 0%
  nodefs.available: 0%
# An image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
