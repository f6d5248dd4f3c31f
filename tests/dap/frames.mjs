// The framing that the debug adapter and the language server share.

export function framed(message) {
  const text = JSON.stringify(message);
  return `Content-Length: ${Buffer.byteLength(text)}\r\n\r\n${text}`;
}

export function readFrames(stream, receive) {
  let bytes = Buffer.alloc(0);
  stream.on("data", (more) => {
    bytes = Buffer.concat([bytes, more]);
    for (;;) {
      const [header, length] = /^Content-Length: (\d+)\r\n\r\n/.exec(bytes.toString("latin1", 0, 40)) ?? [];
      if (!header || bytes.length < header.length + Number(length)) return;
      receive(JSON.parse(bytes.subarray(header.length, header.length + Number(length))));
      bytes = bytes.subarray(header.length + Number(length));
    }
  });
}
