// Starting the page, and what is dropped, pasted or pressed anywhere on it.

import { json, session, signIn } from "./api.js";
import { $, toast } from "./dom.js";
import { showJobs } from "./jobs.js";
import { showVideos } from "./library.js";
import { go, here } from "./place.js";
import { closePlayer, showPlayer } from "./player.js";
import { forgetResults, searchByImage, showChannels, showResults } from "./search.js";
import { chosenFiles, droppedFiles, upload } from "./uploads.js";

const root = document.documentElement;

function show() {
  const inLibrary = here().get("view") === "library";
  if (inLibrary && $("library-view").hidden) showVideos();
  $("library-view").hidden = !inLibrary;
  $("search-view").hidden = inLibrary;
  $("to-library").ariaCurrent = inLibrary;
  $("to-search").ariaCurrent = !inLibrary;
  showResults();
  showPlayer();
}

function take(given) {
  const [first] = given;
  // A GIF is a picture to search by, except in the library, where it is a video.
  const isVideo = first?.file.type === "image/gif" && !$("library-view").hidden;
  if (given.length === 1 && first.file.type.startsWith("image/") && !isVideo) return searchByImage(first.file);
  if (!first) return;
  go({ view: "library" });
  upload(given);
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dragging"));
addEventListener("drop", async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  take(await droppedFiles(event.dataTransfer));
});
addEventListener("paste", ({ clipboardData }) => {
  const [file] = clipboardData.files;
  // Office programs put a picture of the copied text beside the text.
  if (file?.type.startsWith("image/") && !clipboardData.types.includes("text/plain")) searchByImage(file);
});
addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]")) return;
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea");
  if (event.key === "/" && !isTyping) {
    event.preventDefault();
    $("query").select();
    $("query").focus();
  }
  if (event.key === "Escape" && !isTyping && here().has("v")) closePlayer();
});
addEventListener("unhandledrejection", ({ reason }) => reason.name === "AbortError" || toast(reason.message));
addEventListener("changed", async () => {
  forgetResults(); // but those on show stay until the user searches again, so that nothing moves under the pointer
  if (!$("library-view").hidden) showVideos();
  const before = session.channels.join();
  if ((await signIn()).channels.join() !== before) showChannels();
});

$("to-search").onclick = () => go({ view: null });
$("to-library").onclick = () => go({ view: "library" });
$("choose-files").onclick = () => $("files").click();
$("files").onchange = ({ target }) => {
  upload(chosenFiles(target.files));
  target.value = "";
};
$("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("reelseek-theme", (root.dataset.theme = isDark ? "light" : "dark"));
};
root.dataset.theme = localStorage.getItem("reelseek-theme") ?? "";

await signIn().catch((error) => toast(error.message));
$("adding").hidden = !(session.may_write && session.max_upload_gb);
showChannels();
addEventListener("popstate", show);
show();
showJobs();
const isEmpty = !(await json("v1/videos?limit=1")).videos.length;
if (isEmpty && !location.hash) go({ view: "library" }, { replace: true });
