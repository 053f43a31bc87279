// The player, with its strip of matches and its transcript.

import { call, json, videoUrl } from "./api.js";
import { playConverted } from "./converted.js";
import { $, arrows, clock, el, sentence, span, toast } from "./dom.js";
import { highlighter } from "./highlight.js";
import { address, go, here, playing } from "./place.js";
import { asked, moreLike } from "./search.js";

const CLIP_S = 15;
const element = $("video");

let open = null;
let opener = null;

export async function showPlayer() {
  const place = here();
  const id = place.get("v");
  if (id !== (open?.id ?? null)) change(id);
  const own = open;
  if (!own) return;
  try {
    const video = await own.video;
    const moment = { start_s: Math.min(Math.max(Number(place.get("t")) || 0, 0), video.duration_s) };
    moment.end_s = Number(place.get("e")) || Math.min(moment.start_s + CLIP_S, video.duration_s);
    const search = JSON.stringify(["q", "like", "channels"].map((name) => place.get(name)));
    const work = [];
    if (own !== open) return;
    if (JSON.stringify(moment) !== JSON.stringify(own.moment)) work.push(play(own, video, moment));
    if (search !== own.search) work.push(showMatches(own, video, (own.search = search)), showTranscript(own));
    await Promise.all(work);
  } catch (error) {
    if (own === open) failed(error);
  }
}

function change(id) {
  open?.stop.abort();
  element.removeAttribute("src");
  element.load();
  for (const part of ["strip", "transcript", "player-note", "playing"]) $(part).replaceChildren();
  $("player").hidden = !id;
  $("cut").hidden = $("subtitles").hidden = true;
  if (!id) opener?.focus();
  const stop = new AbortController();
  const get = (part) => json(videoUrl(id, part), { signal: stop.signal });
  open = id && { id, stop, video: get(""), playback: get("playback"), transcript: get("transcript"), lines: [] };
  for (const part of id ? [open.playback, open.transcript] : []) part.catch(() => {}); // told where it is awaited
}

function failed(error) {
  $("player-note").textContent = sentence(error.message);
}

async function play(own, video, moment) {
  const isLoaded = Boolean(own.moment);
  own.moment = moment;
  own.duration_s = video.duration_s;
  $("playing").textContent = video.title;
  for (const name of ["start_s", "end_s"]) $("cut").elements[name].value = moment[name];
  if (!$("player").contains(document.activeElement)) opener = document.activeElement;
  $("player").scrollIntoView({ block: "nearest" });
  element.focus({ preventScroll: true });
  if (isLoaded) return seek(moment.start_s);

  const { signal } = own.stop;
  const { direct, stream_type } = await own.playback;
  let isConverted = false;
  async function convert() {
    if (isConverted) throw new Error("the browser cannot play it.");
    isConverted = true;
    await playConverted(element, video, stream_type, element.currentTime || own.moment.start_s, signal, failed);
    resume();
  }
  const fallBack = () => convert().catch((error) => signal.aborted || failed(error));
  element.addEventListener("error", fallBack, { signal });
  element.addEventListener("loadedmetadata", () => video.width && !element.videoWidth && fallBack(), { signal });
  if (!direct) return convert();
  element.src = videoUrl(own.id, "media");
  seek(own.moment.start_s);
}

// A page that was opened from a link may not make a sound until it is touched, and then waits, paused.
const resume = () => element.play().catch(() => {});

function seek(time_s) {
  element.currentTime = time_s;
  resume();
}

async function showMatches(own, video, search) {
  const body = await asked().catch(() => null);
  const request = { ...body, video_ids: [own.id], group_by: "moment", top_k: 40, rerank: false };
  const hits = body ? (await json("v1/search", { body: request, signal: own.stop.signal })).results : [];
  if (own !== open || own.search !== search) return;
  const share = (time_s) => `${(100 * time_s) / video.duration_s}%`;
  const timed = hits.filter((hit) => hit.evidence.some(({ channel }) => channel !== "description"));
  const bars = timed.sort((a, b) => a.start_s - b.start_s).map((hit) => {
    const label = `${hit.score > 0.5 ? "Good" : "Weak"} match at ${span(hit)}`;
    const bar = el("button", { title: label, ariaLabel: label, tabIndex: hit.score > 0.5 ? 0 : -1 });
    bar.onclick = playing(hit).onclick;
    const size = { left: share(hit.start_s), width: share(hit.end_s - hit.start_s), height: `${15 + 85 * hit.score}%` };
    Object.assign(bar.style, size, { opacity: 0.25 + 0.75 * hit.score });
    return bar;
  });
  $("strip").replaceChildren(...bars);
}

async function showTranscript(own) {
  const { segments } = await own.transcript;
  if (own !== open) return;
  const marked = highlighter(here().get("q") ?? "");
  own.lines = segments;
  own.current = null;
  const row = (line, at) =>
    el(
      "button",
      { onclick: () => seek(line.start_s), tabIndex: at ? -1 : 0 },
      el("time", {}, clock(line.start_s)),
      el("span", { dir: "auto" }, marked(line.text)),
    );
  $("transcript").replaceChildren(...segments.map(row));
  const href = videoUrl(own.id, "transcript", { format: "srt" });
  Object.assign($("subtitles"), { hidden: !segments.length, href, download: `${$("playing").textContent}.srt` });
  follow();
}

function follow() {
  if (!open?.moment) return;
  $("strip").style.setProperty("--at", `${(100 * element.currentTime) / open.duration_s}%`);
  const list = $("transcript");
  const row = list.children[open.lines.findLastIndex((line) => line.start_s <= element.currentTime + 0.05)];
  if (row === open.current) return;
  open.current?.removeAttribute("aria-current");
  row?.setAttribute("aria-current", "true");
  open.current = row;
  if (row && !list.matches(":hover, :has(:focus-visible)")) list.scrollTop = row.offsetTop - list.clientHeight / 3;
}

async function download(event) {
  event.preventDefault();
  event.submitter.disabled = true;
  try {
    const reply = await call(videoUrl(open.id, "clip", new FormData($("cut"))));
    const download = decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]);
    const link = el("a", { download, href: URL.createObjectURL(await reply.blob()) });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  } finally {
    event.submitter.disabled = false;
  }
}

async function copyLink() {
  const { start_s, end_s } = open.moment;
  const isWithin = start_s <= element.currentTime && element.currentTime <= end_s;
  const moment = isWithin ? { t: start_s, e: end_s } : { t: element.currentTime.toFixed(1) };
  const link = new URL(address({ v: open.id, ...moment }, new URLSearchParams()), location).href;
  try {
    await navigator.clipboard.writeText(link);
    toast(`Copied a link to ${clock(moment.t)}.`);
  } catch {
    prompt("A link to this moment:", link); // over plain HTTP, only localhost may use the clipboard
  }
}

export const closePlayer = () => go({ v: null, t: null, e: null });

element.ontimeupdate = follow;
$("strip").onclick = ({ target, offsetX }) => target === $("strip") && seek((open.duration_s * offsetX) / target.clientWidth);
$("similar").onclick = () => moreLike({ video_id: open.id }, element.currentTime, open.current?.lastChild.textContent);
$("link").onclick = copyLink;
$("clip").onclick = () => ($("cut").hidden = !$("cut").hidden);
$("cut").onsubmit = download;
$("close").onclick = closePlayer;
addEventListener("replay", () => open?.moment && (open.moment = {})); // a second click on a moment plays it again
arrows($("transcript"), "button");
