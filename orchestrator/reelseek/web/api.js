// Calls to the server. Addresses are relative, so that the page works under a proxy's prefix.

import { $ } from "./dom.js";

export const session = { may_write: false, max_upload_gb: 0, channels: [] };

export const videoUrl = (id, part = "", query) =>
  `v1/videos/${encodeURIComponent(id)}${part && `/${part}`}${query ? `?${new URLSearchParams(query)}` : ""}`;

export function authorization() {
  const key = sessionStorage.getItem("reelseek-key");
  return key ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
}

export const UNREACHABLE = "the server cannot be reached.";

/** The reply, if it is a success. Otherwise an error with the server's own words. */
export async function call(url, { method, body, signal } = {}) {
  const headers = { ...authorization(), ...(body && { "Content-Type": "application/json" }) };
  method ??= body ? "POST" : "GET";
  const reply = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body) }).catch((error) => {
    throw signal?.aborted ? error : new Error(UNREACHABLE);
  });
  if (reply.ok) return reply;
  throw failure(reply.status, await reply.text());
}

export const json = async (...request) => (await call(...request)).json();

export function failure(status, text) {
  let detail = `the server answered with status ${status}.`;
  try {
    detail = JSON.parse(text).detail ?? detail;
  } catch {} // a proxy's own page
  return Object.assign(new Error(detail), { status });
}

/** The name and data of each server-sent event. EventSource cannot post. */
export async function* events(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const found = block.match(/^event: (\w+)\ndata: (.*)$/s);
      if (found) yield [found[1], JSON.parse(found[2])];
    }
  }
}

/** Asks for a key until the server takes one, if it wants any. */
export async function signIn() {
  for (let tries = 0; ; tries++) {
    try {
      return Object.assign(session, await json("v1/session", { method: "POST" }));
    } catch (error) {
      if (error.status !== 401) throw error;
    }
    $("key-note").textContent = tries ? "That is not the key." : "";
    $("key-dialog").showModal();
    await new Promise((closed) => $("key-dialog").addEventListener("close", closed, { once: true }));
    sessionStorage.setItem("reelseek-key", $("key").value.trim());
    $("key").value = "";
  }
}
