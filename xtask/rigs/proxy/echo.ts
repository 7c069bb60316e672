// A gRPC service of raw bytes, so that neither end needs generated code.

import type { MethodDefinition } from "@grpc/grpc-js";

const same = (bytes: Buffer): Buffer => bytes;

function method(name: string, streams: boolean): MethodDefinition<Buffer, Buffer> {
  return {
    path: `/rig.Echo/${name}`,
    requestStream: streams,
    responseStream: streams,
    requestSerialize: same,
    requestDeserialize: same,
    responseSerialize: same,
    responseDeserialize: same,
  };
}

export const echo = { chat: method("Chat", true), refuse: method("Refuse", false) };
