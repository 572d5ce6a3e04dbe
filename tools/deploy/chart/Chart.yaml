apiVersion: v2
name: whyconn
description: An agent on every node that says why a path in the cluster fails
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.22.0-0"
keywords: [network, connectivity, monitoring]
