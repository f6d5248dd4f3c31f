// The way to the server: a WebSocket in a browser, and messages to the extension in VS Code's webview.

import { signal } from "@preact/signals";
import type { Methods, Notice } from "protocol";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M][0];
export type Answer<M extends Method> = Methods[M][1];

export const link = signal<"connecting" | "open" | "lost">("connecting");
export const isWaiting = signal(false);

/** Rejects with a message for the user, or with `Lost`. */
export function ask<M extends Method>(method: M, params: Params<M>): Promise<Answer<M>> {
  if (link.peek() !== "open") return Promise.reject(new Lost());
  return new Promise((resolve, reject) => {
    waiting.set(++lastId, { resolve: resolve as (answer: unknown) => void, reject });
    isWaiting.value = true;
    send({ id: lastId, method, params });
  });
}

/** The banner says so already, and every query is asked again when the connection is back. */
export class Lost extends Error {}

/** `hear` gets a notice at each connection too, since anything may have changed meanwhile. */
export function connect(hear: (notice: Notice) => void): void {
  const setOpen = (isOpen: boolean) => {
    for (const { reject } of waiting.values()) reject(new Lost());
    waiting.clear();
    isWaiting.value = false;
    link.value = isOpen ? "open" : "lost";
    if (isOpen) hear({ failure: null });
  };
  const receive = (message: Incoming) => {
    if ("id" in message) settle(message);
    else if ("connected" in message) setOpen(message.connected);
    else hear(message);
  };

  if (typeof acquireVsCodeApi === "function") {
    const editor = acquireVsCodeApi();
    send = (request) => editor.postMessage(request);
    addEventListener("message", (event) => event.origin === window.origin && receive(event.data));
    setOpen(true);
    return;
  }
  const open = () => {
    const socket = new WebSocket(`ws://${location.host}${location.pathname}`);
    send = (request) => socket.send(JSON.stringify(request));
    socket.onopen = () => setOpen(true);
    socket.onmessage = (event) => receive(JSON.parse(event.data));
    socket.onclose = () => {
      setOpen(false);
      setTimeout(open, RETRY_MS);
    };
  };
  open();
}

declare const acquireVsCodeApi: (() => { postMessage(message: unknown): void }) | undefined;

type Reply = { id: number; answer?: unknown; error?: string };
type Incoming = Reply | Notice | { connected: boolean };

const RETRY_MS = 1000;
const waiting = new Map<number, { resolve: (answer: unknown) => void; reject: (error: Error) => void }>();
let lastId = 0;
let send: (request: unknown) => void;

function settle({ id, answer, error }: Reply): void {
  const waiter = waiting.get(id);
  waiting.delete(id);
  isWaiting.value = waiting.size > 0;
  if (error === undefined) waiter?.resolve(answer);
  else waiter?.reject(new Error(error));
}
