apiVersion: apps/v1
kind: Deployment
metadata: { name: nginx }
spec:
  replicas: 1
  selector: { matchLabels: { app: nginx } }
  template:
    metadata: { labels: { app: nginx } }
    spec:
      containers:
        - name: nginx
          image: nginxinc/nginx-unprivileged:1.28
          readinessProbe: { tcpSocket: { port: 8080 } }
          volumeMounts: [{ name: settings, mountPath: /etc/nginx, readOnly: true }]
      volumes: [{ name: settings, configMap: { name: nginx } }]
---
apiVersion: v1
kind: Service
metadata: { name: nginx }
spec:
  selector: { app: nginx }
  ports: [{ port: 8080 }]
