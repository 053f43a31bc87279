// Playing what the server converts as it goes. A seek outside what has come starts a new conversion there.

import { call, videoUrl } from "./api.js";

const AHEAD_S = 30;
const BEHIND_S = 60;
const REACH_S = 2;

const next = (target, name, signal) =>
  new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const over = new AbortController();
    const options = { signal: over.signal };
    target.addEventListener(name, () => (over.abort(), resolve()), options);
    signal.addEventListener("abort", () => (over.abort(), reject(signal.reason)), options);
  });

/** Until `signal` aborts. `failed` is told what goes wrong after the start. */
export async function playConverted(element, video, type, start_s, signal, failed) {
  const Source = window.MediaSource ?? window.ManagedMediaSource;
  if (!Source?.isTypeSupported(type)) throw new Error("this browser can play neither the file nor H.264.");
  const source = new Source();
  element.src = URL.createObjectURL(source);
  await next(source, "sourceopen", signal);
  URL.revokeObjectURL(element.src);
  source.duration = video.duration_s;
  const buffer = source.addSourceBuffer(type);
  const ranges = () => Array.from(buffer.buffered, (_, at) => [buffer.buffered.start(at), buffer.buffered.end(at)]);
  let feeding = null;

  async function feed(from_s, stopped) {
    const reply = await call(videoUrl(video.video_id, "stream", { start_s: from_s }), { signal: stopped });
    const change = async (action) => {
      stopped.throwIfAborted();
      action();
      await next(buffer, "updateend", stopped);
    };
    if (buffer.updating) await next(buffer, "updateend", stopped);
    await change(() => buffer.remove(0, Infinity));
    buffer.abort();
    buffer.timestampOffset = from_s;
    feeding.isFresh = false;
    const reader = reply.body.getReader();
    for (let read; !(read = await reader.read()).done; ) {
      await change(() => buffer.appendBuffer(read.value));
      if (ranges()[0]?.[0] < element.currentTime - BEHIND_S) await change(() => buffer.remove(0, element.currentTime - AHEAD_S));
      while (ranges().at(-1)?.[1] > element.currentTime + AHEAD_S) await next(element, "timeupdate", stopped);
    }
    source.endOfStream();
  }

  function seek() {
    const at = element.currentTime;
    const coming = feeding && (feeding.isFresh || !ranges().length ? [[feeding.from_s, feeding.from_s]] : ranges());
    if (coming?.some(([first, last]) => first <= at + 0.1 && at < last + REACH_S)) return;
    feeding?.stop.abort();
    feeding = { from_s: Math.max(Math.min(at, video.duration_s - 1), 0), stop: new AbortController(), isFresh: true };
    const stopped = AbortSignal.any([signal, feeding.stop.signal]);
    feed(feeding.from_s, stopped).catch((error) => stopped.aborted || failed(error));
  }

  element.currentTime = start_s;
  element.addEventListener("seeking", seek, { signal });
  seek();
}
