/** The rows of a transcript. */

import { attachmentList } from "./attachments.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { button, icon } from "./icons.js";
import { linked, markdown } from "./markdown.js";
import { sourceList } from "./sources.js";
import { say } from "./text.js";

/**
 * `names` has what to call the "user" and the "assistant". With `onInspect` or `onImprove`, a turn's reply gets a button for it.
 * `files` fetches its attachments.
 */
export function messageRow(message, names, { onInspect, onImprove, files } = {}) {
  const { id, role, text, at, author, sources = [], attachments = [], wording, reply_to } = message;
  const inspectable = onInspect && role === "assistant" && reply_to;
  return h(
    `li.row.from-${role}`,
    { "data-id": id },
    h(role === "operator" ? "span.author" : "span.unseen", {}, author ?? names[role]),
    attachments.length > 0 && attachmentList(attachments, files),
    role === "assistant"
      ? h("div.bubble.prose", { dir: "auto" }, markdown(text))
      : text && h("div.bubble.plain", { dir: "auto" }, role === "operator" ? linked(text) : text),
    sources.length > 0 && sourceList(sources),
    h(
      "div.meta",
      {},
      at && h("time", { datetime: at }, moment(at)),
      wording === "outage" && h("span.outage", {}, icon("alert"), say.outage),
      inspectable && button("link.inspect", say.inspect, () => onInspect(id)),
      inspectable && onImprove && button("link", "Improve this reply", () => onImprove(message)),
    ),
  );
}

/** A reply that is still being written. */
export function draftRow(text, names) {
  const row = messageRow({ role: "assistant", text }, names);
  row.classList.add("draft");
  row.ariaBusy = "true";
  return row;
}

export function thinkingRow(name) {
  const dots = h("div.bubble.dots", { role: "img", "aria-label": say.writing(name) }, h("i"), h("i"), h("i"));
  return h("li.row.from-assistant.thinking", {}, dots);
}

/** `actions` maps each button's label to what it does. */
export function errorRow(message, actions = {}) {
  const buttons = Object.entries(actions).map(([label, act]) => act && button("small", label, act));
  return h("li.row.failure", {}, h("div.bubble", {}, icon("alert"), h("p", { role: "alert" }, message), buttons));
}
