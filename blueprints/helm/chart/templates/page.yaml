apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  index.html: {{ printf "<h1>%s</h1>" (html .Values.greeting) | toJson }}
