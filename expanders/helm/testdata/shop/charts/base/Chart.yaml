apiVersion: v2
name: base
version: 1.0.0
type: library
