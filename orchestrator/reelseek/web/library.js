// The library's videos, the newest first: their failures, editing and deleting.

import { call, json, session, videoUrl } from "./api.js";
import { card } from "./cards.js";
import { pick } from "./chat.js";
import { $, arrows, clock, el, reconcile, sentence } from "./dom.js";
import { here } from "./place.js";
import { closePlayer } from "./player.js";

const PAGE = 48;

let held = [];
let cursor = null;
let turn = 0;

/** With `more`, the next page; otherwise afresh. */
export async function showVideos(more = false) {
  const own = ++turn;
  const limit = more ? PAGE : Math.min(Math.max(held.length, PAGE), 1000);
  const query = { newest: true, failed: $("only-failed").checked, limit, ...(more && { cursor }) };
  const page = await json(`v1/videos?${new URLSearchParams(query)}`);
  if (own !== turn) return;
  held = [...(more ? held : []), ...page.videos];
  cursor = page.next_cursor;
  reconcile($("videos"), held, entry);
  $("more-videos").hidden = !cursor;
  $("held").textContent = held.length ? "" : query.failed ? "No video has a failure." : "The library is empty.";
}

function entry(video) {
  const failed = Object.keys(video.errors);
  const pending = Object.keys(video.channels).filter((name) => video.channels[name] === "pending");
  const lines = [
    pending.length > 0 && el("p.note", {}, `Still to index: ${pending.join(", ")}`),
    ...failed.map((name) => el("p.error", {}, `${sentence(name)} failed: ${video.errors[name]}`)),
  ];
  const button = (label, onclick) => el("button.plain", { onclick, ariaLabel: `${label} ${video.title}` }, label);
  async function retry() {
    await call("v1/jobs", { body: { path: video.path, channels: [...failed, ...pending] } });
    dispatchEvent(new Event("jobs"));
  }
  const buttons = [failed.length > 0 && button("Retry", retry), button("Edit", () => edit(video)), button("Delete", () => remove(video))];
  return card(video, { picture: video.width && {}, time: clock(video.duration_s) }, lines, session.may_write && buttons);
}

async function remove({ video_id, title }) {
  if (!confirm(`Delete “${title}” from the library? An uploaded file is deleted too. Any other stays where it is.`)) return;
  await call(videoUrl(video_id), { method: "DELETE" });
  if (here().get("v") === video_id) closePlayer();
  pick(video_id);
  dispatchEvent(new Event("changed"));
}

function edit(video) {
  const { elements } = $("edit");
  const before = { title: video.title, description: `${video.metadata.description ?? ""}`, tags: [video.metadata.tags ?? []].flat().join(", ") };
  for (const name in before) elements[name].value = before[name];
  $("edit-note").textContent = "";
  $("edit").onsubmit = async (event) => {
    event.preventDefault();
    const metadata = Object.fromEntries([...new FormData($("edit"))].filter(([name, value]) => value !== before[name]));
    try {
      await call(videoUrl(video.video_id), { method: "PATCH", body: { metadata } });
      $("edit-dialog").close();
      dispatchEvent(new Event("changed"));
    } catch (error) {
      $("edit-note").textContent = sentence(error.message);
    }
  };
  $("edit-dialog").showModal();
}

$("edit-cancel").onclick = () => $("edit-dialog").close();
$("more-videos").onclick = () => showVideos(true);
$("only-failed").onchange = () => showVideos();
arrows($("videos"), ".thumb");
