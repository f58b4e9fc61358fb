apiVersion: v1
kind: ConfigMap
metadata:
  name: web-config
data:
  MOTTO: Open all day
