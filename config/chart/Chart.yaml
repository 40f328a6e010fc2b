apiVersion: v2
name: segue
description: A composition engine for Kubernetes
type: application
version: 0.1.0
kubeVersion: ">=1.31.0-0"
