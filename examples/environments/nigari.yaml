# One object for each folder of envs/. A commit goes to dev, then to staging, and then waits for approval in prod:
# nigari approve shop.environments.envs.prod
apiVersion: nigari.dev/v1alpha1
kind: TerraformSet
metadata:
  name: shop
spec:
  git:
    url: http://gitea.test/sandbox/examples.git
    ref:
      branch: main
    interval: 2s
  folders: [environments/envs/*]
  stages:
    - name: dev
      folders: [environments/envs/dev]
    - name: staging
      folders: [environments/envs/staging]
    - name: prod
      folders: [environments/envs/prod]
      requireApproval: true
  template:
    spec:
      interval: 10m
      approvePlan: auto
