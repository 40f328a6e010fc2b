apiVersion: v2
name: hooked
version: 1.0.0
description: A chart with a hook for every event, and every delete policy.
