apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  index.html: {{ toJson .Values.items | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: httpd
          image: {{ .Values.image | quote }}
          command: [httpd, -f, -p, "8081", -h, /stock]
          readinessProbe:
            httpGet: { port: 8081 }
            periodSeconds: 1
          volumeMounts:
            - { name: stock, mountPath: /stock }
      volumes:
        - name: stock
          configMap:
            name: {{ .Release.Name }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    app: {{ .Release.Name }}
  ports:
    - port: 8081
