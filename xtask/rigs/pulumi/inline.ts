// `pulumi preview` and `pulumi up` for the project in this folder, with no language host.

import { LocalWorkspace } from "@pulumi/pulumi/automation";

async function main(given: string[]): Promise<void> {
  const stack = await LocalWorkspace.selectStack(
    { stackName: "dev", projectName: "web", program: () => import("./index.js") },
    { workDir: process.cwd() },
  );
  const options = { expectNoChanges: given.includes("--expect-no-changes") };
  const result = await (given[0] === "up" ? stack.up(options) : stack.preview(options));
  console.log(result.stdout);
}

void main(process.argv.slice(2));
