apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: {{ image | tojson }}
          command: [sh, -c, "trap exit TERM; httpd -f -p 8080 -h /page & wait"]
          volumeMounts:
            - { name: page, mountPath: /page }
      volumes:
        - name: page
          configMap: { name: page }
