apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: {{ replicas }}
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
      annotations:
        # A new page then starts new pods, which serve it at once.
        page-version: {{ page_version | tojson }}
    spec:
      containers:
        - name: web
          image: {{ image | tojson }}
          command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /page & wait"]
          readinessProbe:
            httpGet:
              port: 8080
            periodSeconds: 2
          volumeMounts:
            - name: page
              mountPath: /page
      volumes:
        - name: page
          configMap:
            name: page
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector:
    app: web
  ports:
    - port: 80
      targetPort: 8080
