// What each machine runs. Arguments: the folder of the certificate, and seconds to take to start.

import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";

import * as grpc from "@grpc/grpc-js";
import { WebSocketServer } from "ws";

import { echo } from "./echo";

async function answer(request: http.IncomingMessage, response: http.ServerResponse): Promise<void> {
  if (request.method === "POST") {
    request.pipe(response);
  } else if (request.url === "/stream") {
    for (let line = 0; line < 8; line++) {
      response.write(`${line}`);
      await sleep(500);
    }
    response.end();
  } else {
    response.setHeader("Content-Type", "text/html");
    response.end(`<h1>served over ${request.headers["x-forwarded-proto"]}</h1>`);
  }
}

function serveGrpc(address: string, credentials: grpc.ServerCredentials): Promise<unknown> {
  const server = new grpc.Server();
  server.addService(echo, {
    chat(call: grpc.ServerDuplexStream<Buffer, Buffer>) {
      call.on("data", (message: Buffer) => call.write(message));
      call.on("end", () => call.end(grpc.Metadata.fromHttp2Headers({ farewell: "bye" })));
    },
    refuse(_: unknown, done: grpc.sendUnaryData<Buffer>) {
      done({ code: grpc.status.NOT_FOUND, details: "no such cart" });
    },
  });
  return new Promise((bound) => server.bindAsync(address, credentials, bound));
}

async function main(folder: string, delay: number): Promise<void> {
  const ip = process.env.LOWTIDE_MACHINE_IP;
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => readFileSync(`${folder}/${name}`));
  await sleep(delay * 1000);
  const pairs = [{ cert_chain: cert, private_key: key }];
  await serveGrpc(`${ip}:9000`, grpc.ServerCredentials.createInsecure());
  await serveGrpc(`${ip}:9443`, grpc.ServerCredentials.createSsl(null, pairs));
  for (const server of [https.createServer({ cert, key }, answer).listen(8443, ip), http.createServer(answer).listen(8000, ip)]) {
    new WebSocketServer({ server }).on("connection", (socket) => socket.on("message", (data) => socket.send(data)));
  }
}

void main(process.argv[2], Number(process.argv[3]));
