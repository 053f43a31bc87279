// The jobs that are under way or need attention.

import { call, json, session } from "./api.js";
import { $, el, reconcile, sentence } from "./dom.js";

const ACTIVE = "state=queued&state=running";
const STEPS = { reading: "Reading", models: "Fetching a model", description: "Reading its details", visual: "Watching",
                sound: "Listening", screen: "Reading the screen", speech: "Transcribing" };

let timer;
let known = null;

const fileName = (path) => path.split(/[/\\]/).at(-1);

/** Looks now, and again soon. The event "changed" says that the library may have. */
export async function showJobs() {
  clearTimeout(timer);
  let active = [];
  try {
    if (document.hidden) return;
    const lists = [`${ACTIVE}&limit=1000`, "state=failed&state=cancelled", "limit=1"];
    const [busy, stopped, latest] = await Promise.all(lists.map(async (query) => (await json(`v1/jobs?${query}`)).jobs));
    active = busy.reverse();
    const jobs = [...active.slice(0, 50), ...stopped];
    reconcile($("jobs"), jobs, row, (job) => job.job_id + job.state).forEach((node, at) => node.update(jobs[at]));
    Object.assign($("busy"), { hidden: !active.length, textContent: active.length });
    const now = JSON.stringify([...jobs, ...latest].map((job) => [job.job_id, job.state, job.step]));
    if (known && known !== now) dispatchEvent(new Event("changed"));
    known = now;
  } catch {
    // The next look may do better, and whatever the user does meanwhile reports its own error.
  } finally {
    clearTimeout(timer);
    timer = setTimeout(showJobs, active.length ? 700 : 5000);
  }
}

function row(job) {
  const act = (label, path, method = "POST") =>
    session.may_write && el("button", { onclick: () => call(`v1/jobs/${job.job_id}${path}`, { method }).finally(showJobs) }, label);
  const isOver = job.state === "failed" || job.state === "cancelled";
  const state = el("span.note");
  const bar = job.state === "running" && el("progress", { ariaLabel: "Progress of this step" });
  const files = (job.report?.failed ?? []).filter(({ path }) => path !== job.path).slice(0, 20);
  const reasons = [sentence(job.reason ?? ""), ...files.map(({ path, reason }) => `${fileName(path)}: ${reason}`)];
  const node = el(
    "li",
    {},
    el("strong", { dir: "auto", title: job.path }, fileName(job.path)),
    state,
    bar,
    isOver ? [act("Retry", "/retry"), act("Dismiss", "", "DELETE")] : act("Cancel", "/cancel"),
    el("p.error", {}, reasons.join("\n").trim()),
  );
  node.update = ({ step, progress }) => {
    state.textContent = (bar && STEPS[step]) || sentence((bar && step) || job.state);
    if (bar) bar.value = progress;
  };
  return node;
}

addEventListener("jobs", showJobs);
document.addEventListener("visibilitychange", showJobs);
