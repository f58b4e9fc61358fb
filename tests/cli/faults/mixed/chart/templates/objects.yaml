apiVersion: v1
kind: ConfigMap
metadata: { name: "site-{{ .Values.version }}" }
data: { version: "{{ .Values.version }}" }
---
apiVersion: v1
kind: Secret
metadata: { name: site }
stringData: { word: {{ .Values.word | quote }} }
