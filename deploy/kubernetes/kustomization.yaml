# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, network.yaml]
# The ConfigMap's name carries a hash of the file, so a change rolls the pods.
configMapGenerator:
  - name: updater
    files: [models.yaml]
images:
  - name: gibbs-updater
    newName: registry.example.com/gibbs-updater
    newTag: dev
