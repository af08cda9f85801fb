apiVersion: apps/v1
kind: Deployment
metadata: { name: arithmetic }
spec:
  replicas: 2
  selector: { matchLabels: { app: arithmetic } }
  template:
    metadata: { labels: { app: arithmetic } }
    spec:
      containers:
        - name: arithmetic
          image: workbook-replicas:1
          args: [mcp_servers/arithmetic.py, --transport, streamable-http]
          env:
            - { name: HOST, value: 0.0.0.0 }
            - name: MCP_TOKEN
              valueFrom: { secretKeyRef: { name: workbook, key: MCP_TOKEN } }
          readinessProbe: { httpGet: { path: /health, port: 8000 }, periodSeconds: 5 }
          resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 512Mi } }
          securityContext: { runAsNonRoot: true, allowPrivilegeEscalation: false }
---
apiVersion: v1
kind: Service
metadata: { name: arithmetic }
spec:
  selector: { app: arithmetic }
  ports: [{ port: 8000 }]
