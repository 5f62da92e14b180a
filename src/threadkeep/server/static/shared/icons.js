/** Line icons, and the buttons that carry them. */

import { h } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const PATHS = {
  alert: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 8v4.5M12 16v.01",
  article: "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8l-5-5v5h5M9 13h6M9 17h4",
  back: "M15 5l-7 7 7 7",
  camera: "M5 7h2.5L9 4.5h6L16.5 7H19a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2M12 9.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7",
  chat: "M7 4h10a4 4 0 0 1 4 4v5a4 4 0 0 1-4 4h-5l-5 4v-4a4 4 0 0 1-4-4V8a4 4 0 0 1 4-4M8 9h8M8 12.5h5",
  clip: "M20 11.5l-7.8 7.8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 4.7 4.7l-8 8a1.7 1.7 0 0 1-2.4-2.4L15 7.2",
  close: "M6 6l12 12M18 6L6 18",
  done: "M5 12.5l4.5 4.5L19 7.5",
  edit: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  list: "M4 7h16M4 12h16M4 17h10",
  mail: "M5 5h14a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2M3.5 7.5l8.5 6 8.5-6",
  panel: "M6 4h12a3 3 0 0 1 3 3v10a3 3 0 0 1-3 3H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3M15 4v16",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8M4.5 20c1-3 3.5-4.5 7.5-4.5s6.5 1.5 7.5 4.5",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M9 7h6a2 2 0 0 1 2 2v6a2 2 0 0 1-2 2H9a2 2 0 0 1-2-2V9a2 2 0 0 1 2-2",
  thumbDown: "M16 14l-4 7c-2 0-3-1.5-2.5-3.5L10 15H5a2 2 0 0 1-2-2.4l1.5-7A2 2 0 0 1 6.5 4H20v10h-4V4",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
};

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}

const DOUBLE_CLICK_MS = 500;
/** How far apart its halves may be. */
const SLIP = { mouse: 4, other: 24 };
/** The click that is being handled, and the one before it. */
let clicks = [];
addEventListener("click", (event) => (clicks = [event, clicks[0]]), { capture: true });

/** A touch screen may count each tap as the first, so time and place decide as well. A key's click has no `detail`. */
function isSecondClick(event) {
  const [, first] = clicks;
  if (event.detail !== 1 || !first?.detail) return event.detail > 1;
  const distance = Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY);
  return event.timeStamp - first.timeStamp < DOUBLE_CLICK_MS && distance <= (SLIP[event.pointerType] ?? SLIP.other);
}

/**
 * `kind` is its classes, such as "primary" or "quiet.small". The second half of a double click does nothing, since it
 * would answer twice, or press whatever has taken the button's place.
 */
export function button(kind, label, act) {
  const onclick = (event) => (isSecondClick(event) ? undefined : act?.(event));
  return h(`button.button.${kind}`, { type: "button", onclick }, label);
}

export function iconButton(name, label, onclick) {
  return h(`button.icon-button.is-${name}`, { type: "button", "aria-label": label, title: label, onclick }, icon(name));
}

export function avatar(name) {
  return h("span.avatar", { "aria-hidden": "true" }, [...name.trim()][0]?.toUpperCase());
}
