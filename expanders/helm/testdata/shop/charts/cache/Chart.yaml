apiVersion: v2
name: cache
version: 2.1.0
