// Searching as the user types, or by a picture.

import { call, json, session, videoUrl } from "./api.js";
import { card } from "./cards.js";
import { $, arrows, el, sentence, span } from "./dom.js";
import { highlighter } from "./highlight.js";
import { go, here, searchLike } from "./place.js";

const PAGE = 24;
const PAUSE_MS = 120;
const LONGEST_SIDE = 1024;
const FIELDS = ["language", "min", "max", "where", "folder"];
const NAMES = { visual: "seen", speech: "said", screen: "written", sound: "heard", description: "described" };

let dropped = null;
let picture = { name: null };
let shown = null;
let count = PAGE;
let stop = new AbortController();
let typing;
let rerank = null; // as the server is set, but never for half a word, since a language model may cost money

/** What is asked for, without the filters that choose among videos. Null when nothing is. */
export async function asked() {
  const place = here();
  const query = place.get("q")?.trim();
  const image = await picture.base64;
  const channels = place.get("channels")?.split(",");
  return query || image ? { query, image, channels } : null;
}

export function searchByImage(file) {
  dropped = { name: `file-${Date.now()}`, file };
  go({ view: null, q: null, like: dropped.name });
}

export function forgetResults() {
  shown = null;
}

export async function showResults() {
  const place = here();
  showForm(place);
  const key = JSON.stringify([count, rerank, ...["q", "like", "channels", "moments", ...FIELDS].map((name) => place.get(name))]);
  if (key === shown) return;
  shown = key;
  stop.abort();
  const { signal } = (stop = new AbortController());
  $("results").ariaBusy = true;
  try {
    const body = await asked();
    const group_by = place.has("moments") ? "moment" : "video";
    const request = body && { body: { ...body, top_k: count, group_by, rerank, filter: filter(place) }, signal };
    const found = request && (await json("v1/search", request));
    if (!signal.aborted) paint(found, body?.query ?? "");
  } catch (error) {
    if (signal.aborted) return;
    paint(null, "");
    $("found").replaceChildren(el("span.error", {}, sentence(error.message)));
    shown = null;
  }
}

function paint(found, query) {
  const hits = found?.results ?? [];
  const marked = highlighter(query);
  $("results").replaceChildren(...hits.map((hit) => result(hit, marked)));
  $("results").ariaBusy = false;
  $("more-results").hidden = hits.length < count || count + PAGE > 1000;
  $("found").textContent = found ? verdict(found) : "Type in any language, or drop a picture here.";
}

function verdict({ results, confident, degraded }) {
  const lacking = degraded.length ? ` Not searched in full: ${degraded.join(", ")}.` : "";
  if (!results.length) return `Nothing found. Check the filters, or add videos in the library.${lacking}`;
  const good = results.filter((hit) => hit.score > 0.5).length;
  const others = good < results.length ? ", then the nearest others" : "";
  return (confident ? `${good} good match${good > 1 ? "es" : ""}${others}.` : "No good match. These are the nearest.") + lacking;
}

function result(hit, marked) {
  const time_s = Number(((hit.start_s + hit.end_s) / 2).toFixed(2));
  const lines = hit.evidence.slice(0, 3).map(({ channel, text }) => {
    const label = el("span.channel", { title: `The ${channel} channel`, dir: "ltr" }, NAMES[channel] ?? channel);
    return el("p.why", { dir: "auto" }, label, text && text !== hit.title && marked(text, true));
  });
  const more = el("button.plain", { onclick: () => moreLike(hit, time_s, hit.evidence[0].text) }, "More like this");
  const node = card(hit, { picture: { time_s }, time: span(hit), title: marked(hit.title) }, lines, more);
  node.classList.toggle("weak", hit.score <= 0.5);
  return node;
}

/** By its picture, or where there is none, by its words. */
export async function moreLike({ video_id }, time_s, text) {
  const video = await json(videoUrl(video_id));
  if (video.width) searchLike(video_id, time_s);
  else go({ view: null, like: null, q: text ?? video.title });
}

function filter(place) {
  const [field, ...value] = place.get("where")?.split("=") ?? [];
  const seconds = (name) => (place.has(name) ? 60 * place.get(name) : null);
  return {
    language: place.get("language")?.trim() || null,
    min_duration_s: seconds("min"),
    max_duration_s: seconds("max"),
    folders: place.has("folder") ? place.getAll("folder") : null,
    metadata: field ? (value.length ? { [field]: value.join("=") } : { tags: field }) : {},
  };
}

function showForm(place) {
  const fill = (input, name) => input.value === (place.get(name) ?? "") || (input.value = place.get(name) ?? "");
  const { elements } = $("filters");
  if (!typing) fill($("query"), "q");
  for (const name of FIELDS) fill(elements[name], name);
  elements.moments.checked = place.has("moments");
  for (const box of $("channels").elements) box.checked = place.get("channels")?.split(",").includes(box.value);
  const set = ["channels", "moments", ...FIELDS].filter((name) => place.has(name)).length;
  Object.assign($("filter-count"), { hidden: !set, textContent: set });
  const like = place.get("like");
  if (like !== picture.name) picture = { name: like, base64: like && loaded(like) };
  $("example").hidden = !like;
}

async function loaded(like) {
  const [id, time_s] = like.split("@");
  if (!time_s && like !== dropped?.name) throw new Error("a dropped picture is not part of a link. Drop it again.");
  const blob = time_s ? await (await call(videoUrl(id, "thumbnail", { time_s }))).blob() : await smaller(dropped.file);
  URL.revokeObjectURL($("example-picture").src);
  $("example-picture").src = URL.createObjectURL(blob);
  const reader = new FileReader();
  await new Promise((read) => Object.assign(reader, { onloadend: read }).readAsDataURL(blob));
  return reader.result.split(",")[1];
}

/** It is sent with every search. What the browser cannot read goes as it is, for the server to judge. */
async function smaller(file) {
  const bitmap = await createImageBitmap(file).catch(() => null);
  const scale = bitmap && LONGEST_SIDE / Math.max(bitmap.width, bitmap.height);
  if (!bitmap || scale >= 1) return file;
  const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
  Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" }).drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

export function showChannels() {
  const boxes = session.channels.map((name) =>
    el("label.tick", {}, el("input", { type: "checkbox", name: "channel", value: name }), `${NAMES[name] ?? name}`),
  );
  $("channels").replaceChildren($("channels").firstElementChild, ...boxes);
  showForm(here());
}

function submit(isFinal) {
  rerank = isFinal ? null : false;
  typing = clearTimeout(typing);
  count = PAGE;
  go({ view: null, q: $("query").value }, { replace: here().has("q") && !here().has("view") });
}

function filtered() {
  const form = new FormData($("filters"));
  const fields = Object.fromEntries([...FIELDS, "moments"].map((name) => [name, form.get(name)]));
  go({ ...fields, channels: form.getAll("channel").join(",") }, { replace: true });
}

$("query").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(submit, PAUSE_MS);
};
$("query").onkeydown = (event) => {
  if (event.key === "ArrowDown" && !event.isComposing) {
    event.preventDefault();
    $("results").querySelector(".thumb")?.focus();
  }
};
$("search").onsubmit = (event) => {
  event.preventDefault();
  submit(true);
};
$("filters").onchange = filtered;
$("filters").onreset = () => setTimeout(filtered);
$("filters").onsubmit = (event) => event.preventDefault();
$("choose-image").onclick = () => $("image").click();
$("image").onchange = ({ target }) => {
  if (target.files[0]) searchByImage(target.files[0]);
  target.value = "";
};
$("drop-example").onclick = () => go({ like: null });
$("more-results").onclick = () => {
  count += PAGE;
  showResults();
};
arrows($("results"), ".thumb", $("query"));
