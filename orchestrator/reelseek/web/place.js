// What the page shows is kept in its address, after the #, which reaches no server's log.

export const here = () => new URLSearchParams(location.hash.slice(1));

/** The present address, with these parts set, or with null taken out. */
export function address(changes, from = here()) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === "") from.delete(name);
    else from.set(name, value);
  }
  return `#${from}`;
}

export function go(changes, { replace = false } = {}) {
  const to = address(changes);
  history[replace || to === location.hash ? "replaceState" : "pushState"](null, "", to);
  dispatchEvent(new Event("popstate"));
}

/** A link that plays a stretch of a video. It can be copied, or opened in another tab. */
export function playing({ video_id, start_s = 0, end_s = null }) {
  const moment = { v: video_id, t: start_s, e: end_s };
  return {
    href: address(moment, new URLSearchParams()),
    onclick(event) {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      dispatchEvent(new Event("replay"));
      go(moment);
    },
  };
}

export const searchLike = (id, seconds) => go({ view: null, q: null, like: `${id}@${seconds.toFixed(2)}` });
