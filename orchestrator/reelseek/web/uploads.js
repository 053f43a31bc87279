// Sending files, one at a time, each with its subtitles.

import { UNREACHABLE, authorization, failure, session } from "./api.js";
import { $, el, sentence, toast } from "./dom.js";

const SUBTITLES = /\.(srt|vtt|ass|ssa)$/i;
const NOT_MEDIA = /^\.|\.(jsonl?|[ct]sv|txt|md|nfo|jpe?g|png|webp|heic|pdf|xmp|aae|ini|db)$/i;

let queue = Promise.resolve();
let unsent = 0;

const stem = (path) => path.replace(/\.[^./]*$/, "").normalize().toLowerCase();

/** Every file that was dropped, folders opened. Call it during the event. */
export async function droppedFiles({ items, files }) {
  async function within(entry) {
    if (entry.isFile) return [{ path: entry.fullPath, file: await new Promise((...ends) => entry.file(...ends)) }];
    const found = [];
    const reader = entry.createReader();
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
      for (const inner of some) if (!inner.name.startsWith(".")) found.push(...(await within(inner)));
    }
    return found;
  }
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  return entries.length ? (await Promise.all(entries.map(within))).flat() : chosenFiles(files);
}

export const chosenFiles = (files) => [...files].map((file) => ({ path: file.name, file }));

export function upload(given) {
  if (!session.may_write) return toast("this key only reads, so it cannot add videos.");
  const videos = given.filter(({ file }) => !SUBTITLES.test(file.name) && !NOT_MEDIA.test(file.name));
  const left = new Set(given);
  // Subtitles go to the longest name that they extend.
  const longestFirst = videos.toSorted((a, b) => stem(b.path).length - stem(a.path).length);
  for (const video of videos) left.delete(Object.assign(video, { subtitles: [] }));
  for (const other of given.filter(({ path }) => SUBTITLES.test(path))) {
    const owner = longestFirst.find(({ path }) => `${stem(other.path)}.`.startsWith(`${stem(path)}.`));
    owner?.subtitles.push(other.file);
    if (owner) left.delete(other);
  }
  const names = [...left].slice(0, 3).map(({ file }) => file.name).join(", ");
  if (left.size) toast(`Left out ${left.size} that are neither videos nor a video's subtitles: ${names}`);
  videos.forEach(enqueue);
}

function enqueue(video) {
  const key = (video.key ??= crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const request = new XMLHttpRequest(); // fetch tells no progress
  const [bar, state] = [el("progress", { value: 0, ariaLabel: "Sent" }), el("span.note", {}, "Waiting")];
  const dismiss = el("button", { onclick: () => (row.remove(), request.abort()) }, "Cancel");
  const row = el("li", {}, el("strong", { dir: "auto" }, video.file.name), state, bar, dismiss);
  $("sending").append(row);
  unsent++;

  async function send() {
    if (!row.isConnected) return;
    const most = session.max_upload_gb;
    if (most && video.file.size > most * 1e9) throw new Error(`an upload may have ${most} GB.`);
    const form = new FormData();
    form.append("file", video.file);
    for (const file of video.subtitles) form.append("subtitles", file);
    state.textContent = "Uploading";
    request.open("POST", "v1/videos");
    for (const header of Object.entries({ ...authorization(), "Idempotency-Key": key })) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => (bar.value = loaded / total);
    await new Promise((ended) => Object.assign(request, { onloadend: ended }).send(form));
    if (request.status !== 202) throw request.status ? failure(request.status, request.responseText) : new Error(UNREACHABLE);
    row.remove();
    dispatchEvent(new Event("jobs"));
  }

  function failed(error) {
    state.textContent = "Not uploaded";
    dismiss.textContent = "Dismiss";
    bar.replaceWith(el("button", { onclick: () => (row.remove(), enqueue(video)) }, "Retry"));
    row.append(el("p.error", {}, sentence(error.message)));
  }

  queue = queue.then(send).catch(failed).then(() => unsent--);
}

addEventListener("beforeunload", (event) => unsent && event.preventDefault());
