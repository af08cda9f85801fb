# One PostgreSQL with no backup. In production, point AGENT_DATABASE at a managed one.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: postgres }
spec:
  replicas: 1
  selector: { matchLabels: { app: postgres } }
  template:
    metadata: { labels: { app: postgres } }
    spec:
      containers:
        - name: postgres
          image: postgres:17
          env:
            - { name: POSTGRES_USER, value: agents }
            - name: POSTGRES_PASSWORD
              valueFrom: { secretKeyRef: { name: workbook, key: POSTGRES_PASSWORD } }
          readinessProbe: { exec: { command: [pg_isready, -h, 127.0.0.1, -U, agents] } }
          volumeMounts: [{ name: data, mountPath: /var/lib/postgresql/data, subPath: data }]
  serviceName: postgres
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
---
apiVersion: v1
kind: Service
metadata: { name: postgres }
spec:
  selector: { app: postgres }
  ports: [{ port: 5432 }]
