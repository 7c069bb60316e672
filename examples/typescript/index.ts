// A fleet and a rule that puts it to sleep, written for the vendors' published SDKs.

import * as harness from "@pulumi/harness";
import * as spotinst from "@pulumi/spotinst";

const web = new spotinst.aws.Elastigroup("web", {
  region: "local",
  minSize: 0,
  maxSize: 4,
  desiredCapacity: 2,
  instanceTypesOndemand: "small",
  instanceTypesSpots: ["small", "medium"],
  drainingTimeout: 1,
  tags: [{ key: "team", value: "blue" }],
  userData: 'exec python3 -m http.server 8000 --bind "$LOWTIDE_MACHINE_IP"',
  // The SDK requires these four.
  fallbackToOndemand: true,
  orientation: "balanced",
  product: "Linux/UNIX",
  securityGroups: [],
});

new harness.autostopping.RuleScaleGroup("sleep", {
  cloudConnectorId: "local",
  idleTimeMins: 5,
  scaleGroup: { id: web.id, name: "web", desired: 2, min: 0, max: 4, onDemand: 0 },
  https: [
    {
      proxyId: "builtin",
      routings: [
        { sourceProtocol: "http", sourcePort: 8080, targetProtocol: "http", targetPort: 8000 },
      ],
      healths: [{ protocol: "http", port: 8000 }],
    },
  ],
});

export const url = "http://127.0.0.1:8080";
