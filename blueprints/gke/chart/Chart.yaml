apiVersion: v2
name: page
description: The page that the workload serves
version: 0.1.0
