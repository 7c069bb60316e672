# The rig fills in the words in capitals.
name: proxy
resources:
  web:
    type: spotinst:aws:Elastigroup
    properties:
      region: local
      desiredCapacity: 1
      instanceTypesOndemand: small
      instanceTypesSpots: [small]
      drainingTimeout: 0
      userData: exec node 'FOLDER/built/machine.js' 'FOLDER' 0
  web-rule:
    type: harness:autostopping:RuleScaleGroup
    properties:
      cloudConnectorId: local
      idleTimeMins: 0.025
      scaleGroup: {id: "${web.id}", desired: 1}
      https:
        - proxyId: builtin
          routings:
            - {sourcePort: 7080, targetPort: 8000}
            - {sourcePort: 7081, action: redirect, targetProtocol: https, targetPort: 7443}
            - {sourceProtocol: https, sourcePort: 7443, targetProtocol: https, targetPort: 8443}
            - {sourcePort: 7090, targetPort: 9000}
            - {sourceProtocol: https, sourcePort: 7093, targetProtocol: https, targetPort: 9443}
  web-options:
    type: lowtide:Options
    properties:
      resourceId: ${web-rule.id}
      ignoredUserAgents: [monitor]
      certificate: CERTIFICATE_PEM
      privateKey: KEY_PEM
      machineAuthorities: CERTIFICATE_PEM

  shop:
    type: spotinst:aws:Elastigroup
    properties:
      region: local
      desiredCapacity: 1
      instanceTypesOndemand: small
      instanceTypesSpots: [small]
      drainingTimeout: 0
      userData: exec node 'FOLDER/built/machine.js' 'FOLDER' 6
  shop-rule:
    type: harness:autostopping:RuleScaleGroup
    properties:
      name: <b>shop</b> & co
      customDomains: [shop.test, www.shop.test]
      cloudConnectorId: local
      idleTimeMins: 0.025
      scaleGroup: {id: "${shop.id}", desired: 1}
      https:
        - proxyId: builtin
          routings:
            - {sourcePort: 7082, targetPort: 8000}
            - {sourceProtocol: https, sourcePort: 7444, targetPort: 8000}
  shop-options:
    type: lowtide:Options
    properties:
      resourceId: ${shop-rule.id}
      acmeDirectory: https://localhost:7400/dir
      acmeEmail: ops@shop.test

  broken:
    type: spotinst:aws:Elastigroup
    properties:
      region: local
      desiredCapacity: 1
      instanceTypesOndemand: small
      instanceTypesSpots: [small]
      drainingTimeout: 0
      userData: exec sleep 600
  broken-rule:
    type: harness:autostopping:RuleScaleGroup
    properties:
      name: Staging
      customDomains: [broken.test]
      cloudConnectorId: local
      idleTimeMins: 0.025
      scaleGroup: {id: "${broken.id}", desired: 1}
      https:
        - proxyId: builtin
          routings:
            - {sourcePort: 7083, targetPort: 8000}
            - {sourceProtocol: https, sourcePort: 7445, targetPort: 8000}
  broken-options:
    type: lowtide:Options
    properties:
      resourceId: ${broken-rule.id}
      wakeDeadlineSecs: 2
      acmeDirectory: https://localhost:7400/dir
