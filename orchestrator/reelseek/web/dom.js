// Building the page. Whatever comes from a video or a user goes in as a text node, never as HTML.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function clock(seconds) {
  const [h, m, s] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return h ? `${h}:${two(m)}:${two(s)}` : `${m}:${two(s)}`;
}

export const span = ({ start_s, end_s }) => `${clock(start_s)}–${clock(Math.max(Math.round(end_s), start_s + 1))}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

let fading;
export function toast(text) {
  $("toast").textContent = sentence(text);
  clearTimeout(fading);
  fading = setTimeout(() => $("toast").replaceChildren(), 2000 + 60 * text.length);
}

/** Replace a list's items, and keep those that have not changed, with their focus and their pictures. */
export function reconcile(list, items, build, keyOf = JSON.stringify) {
  const old = new Map([...list.children].map((node) => [node.key, node]));
  const nodes = items.map((item) => old.get(keyOf(item)) ?? Object.assign(build(item), { key: keyOf(item) }));
  const kept = new Set(nodes);
  for (const node of [...list.children]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, at) => list.children[at] !== node && list.insertBefore(node, list.children[at] ?? null));
  return nodes;
}

/** Arrow keys move among the elements of `container` that match `selector`. */
export function arrows(container, selector, beforeFirst) {
  container.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    if (!step || event.altKey || event.metaKey || !event.target.matches(selector)) return;
    const all = [...container.querySelectorAll(selector)];
    const next = all.indexOf(event.target) + step;
    (next < 0 ? beforeFirst : all[next])?.focus();
    event.preventDefault();
  });
}
