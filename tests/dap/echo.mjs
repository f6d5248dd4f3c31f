// A debugger that answers each request with the request, and asks one of its own.

import { framed, readFrames } from "./frames.mjs";

const send = (message) => process.stdout.write(framed({ seq: 0, ...message }));

readFrames(process.stdin, (message) => {
  const { type, seq, command } = message;
  if (type === "response") return send({ type: "event", event: "heard", body: message });
  if (command === "die") process.exit(9);
  send({ type: "response", request_seq: seq, command, success: true, body: { heard: message } });
  if (command === "launch") send({ type: "event", event: "initialized" });
  if (command === "ask")
    send({ seq: 4242, type: "request", command: "startDebugging", arguments: { a_b: null } });
});
