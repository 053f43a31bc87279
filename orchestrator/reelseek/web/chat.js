// Questions, their answers as they stream, and the videos that are ticked for them.

import { call, events } from "./api.js";
import { $, el, reconcile, sentence, span } from "./dom.js";
import { playing } from "./place.js";

const picked = new Map();
let thread_id;
let stop = null;

export function tick({ video_id, title }) {
  const box = el("input", { type: "checkbox", value: video_id, checked: picked.has(video_id) });
  box.ariaLabel = `Ask about ${title}`;
  box.onchange = () => pick(video_id, box.checked && title);
  return el("label.tick", {}, box, "Ask");
}

/** With no title, it is unticked. */
export function pick(id, title) {
  if (typeof title === "string") picked.set(id, title);
  else picked.delete(id);
  for (const box of document.querySelectorAll(".cards input")) box.checked = picked.has(box.value);
  reconcile($("picked"), [...picked], ([id, title]) => {
    const untick = el("button.plain", { ariaLabel: `Untick ${title}`, onclick: () => pick(id) }, "×");
    return el("span.chip", {}, el("bdi", {}, title), untick);
  });
  $("message").placeholder = picked.size ? "Ask about the ticked videos" : "Ask the library";
}

function written(text, citations) {
  const linked = (part, at) => {
    const citation = at % 2 && citations[part - 1];
    if (!citation) return at % 2 ? `[${part}]` : part;
    return el("a", { ...playing(citation), title: `${citation.title}, ${span(citation)}` }, `[${part}]`);
  };
  return text.split("\n").map((line) => el("p", { dir: "auto" }, line.split(/\[(\d+)\]/).map(linked)));
}

function sources({ citations, results, degraded }) {
  const link = (moment, label) =>
    el("li", {}, el("a", playing(moment), `${label} `, el("bdi", {}, moment.title), " ", el("time", {}, span(moment))));
  const found = results.map((result, at) => link(result, `${at + 1}.`));
  return [
    el("ol.sources", {}, citations.map((citation, at) => link(citation, `[${at + 1}]`))),
    found.length > 0 && el("details.sources", {}, el("summary", {}, "Videos searched"), el("ol", {}, found)),
    degraded.length > 0 && el("p.note", {}, `These did not work in full: ${degraded.join(", ")}.`),
  ].filter(Boolean);
}

async function ask(message) {
  const answer = el("div.answer", { ariaBusy: true });
  const own = (stop = new AbortController());
  const reveal = () => ($("turns").scrollTop = $("turns").scrollHeight);
  $("turns").append(el("p.question", { dir: "auto" }, message), answer);
  $("send").textContent = "Stop";
  reveal();
  try {
    let text = "";
    const body = { message, thread_id, video_ids: picked.size ? [...picked.keys()] : null, stream: true };
    for await (const [name, data] of events(await call("v1/chat", { body, signal: own.signal }))) {
      if (name === "error") throw new Error(data.detail);
      if (name === "token") answer.replaceChildren(...written((text += data.text), []));
      if (name === "done") {
        thread_id = data.thread_id;
        return answer.replaceChildren(...written(data.answer, data.citations), ...sources(data));
      }
      reveal();
    }
    throw new Error("the answer broke off.");
  } catch (error) {
    answer.append(own.signal.aborted ? el("p.note", {}, "Stopped.") : el("p.error", {}, sentence(error.message)));
    $("message").value ||= message;
  } finally {
    stop = null;
    answer.ariaBusy = false;
    $("send").textContent = "Ask";
    reveal();
  }
}

$("send").onclick = (event) => {
  if (!stop) return;
  event.preventDefault();
  if (document.activeElement !== $("message")) stop.abort(); // Enter in the field clicks it too
};
$("ask").onsubmit = (event) => {
  event.preventDefault();
  ask($("message").value);
  $("message").value = "";
};
$("new-thread").onclick = () => {
  stop?.abort();
  thread_id = undefined;
  $("turns").replaceChildren();
  $("message").focus();
};
pick();
