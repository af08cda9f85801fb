apiVersion: apps/v1
kind: Deployment
metadata: { name: cafe }
spec:
  replicas: 2
  selector: { matchLabels: { app: cafe } }
  template:
    metadata: { labels: { app: cafe } }
    spec:
      containers:
        - name: cafe
          image: workbook-replicas:1
          args: [a2a_agents/cafe_agent.py]
          env:
            - { name: HOST, value: 0.0.0.0 }
            - { name: PUBLIC_URL, value: "http://localhost:8080" }
            - name: POSTGRES_PASSWORD
              valueFrom: { secretKeyRef: { name: workbook, key: POSTGRES_PASSWORD } }
            - name: AGENT_DATABASE
              value: postgresql://agents:$(POSTGRES_PASSWORD)@postgres/agents
          readinessProbe: { httpGet: { path: /health, port: 8000 }, periodSeconds: 5 }
          resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 512Mi } }
          securityContext: { runAsNonRoot: true, allowPrivilegeEscalation: false }
---
apiVersion: v1
kind: Service
metadata: { name: cafe }
spec:
  selector: { app: cafe }
  ports: [{ port: 8000 }]
