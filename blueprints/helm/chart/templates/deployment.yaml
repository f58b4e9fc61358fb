apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
      annotations:
        # A new page restarts the pods, so that it is served at once.
        page: {{ include (print .Template.BasePath "/page.yaml") . | sha256sum | quote }}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: httpd
          image: {{ .Values.image | quote }}
          command: [httpd, -f, -p, "8080", -h, /page]
          volumeMounts:
            - { name: page, mountPath: /page }
      volumes:
        - name: page
          configMap:
            name: {{ .Release.Name }}
