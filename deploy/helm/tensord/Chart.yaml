apiVersion: v2
name: tensord
description: A gRPC tensor compute server, with one addressable daemon in each pod
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
