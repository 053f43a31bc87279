// A video, or a moment of one, as a card.

import { videoUrl } from "./api.js";
import { tick } from "./chat.js";
import { el } from "./dom.js";
import { playing } from "./place.js";

/** `picture` is the thumbnail's query, or null for sound alone. */
export function card(moment, { picture, time, title = moment.title }, lines, buttons) {
  const thumb = el("a.thumb", { ...playing(moment), ariaLabel: `Play ${moment.title}, ${time}` }, el("time", {}, time));
  if (picture) {
    const image = el("img", { alt: "", loading: "lazy", decoding: "async", draggable: false });
    image.onerror = () => image.remove();
    image.src = videoUrl(moment.video_id, "thumbnail", picture);
    thumb.prepend(image);
  } else {
    thumb.classList.add("sound");
  }
  const heading = el("h3", { dir: "auto", title: moment.path }, title);
  return el("li", {}, thumb, heading, lines, el("div.bar", {}, tick(moment), buttons));
}
