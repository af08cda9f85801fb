# The system of compose.yaml, on Kubernetes. Build the Dockerfile beside this file, give the image
# to your cluster, then:
#   kubectl create secret generic workbook --from-literal=POSTGRES_PASSWORD=... --from-literal=MCP_TOKEN=...
#   kubectl apply --kustomize servers/deploy/replicas
#   kubectl port-forward service/nginx 8080
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cafe.yaml, arithmetic.yaml, nginx.yaml, postgres.yaml]
configMapGenerator:
  - name: nginx
    files: [nginx.conf, routes.conf]
