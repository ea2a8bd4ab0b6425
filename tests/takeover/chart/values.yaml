allowBreakTheGlass: false
awsPackage:
  install: true
runner:
  serviceAccount:
    annotations: {}
