/** Messages as elements that can run nothing and load nothing. */

import DOMPurify from "../vendor/purify.js";
import { codeBlock } from "./code.js";
import { h } from "./dom.js";
import { formula } from "./maths.js";
import { SAFE_LINK, toHtml } from "./syntax.js";
import { say } from "./text.js";

const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre span strong table tbody td th thead tr ul var".split(" "),
  ALLOWED_ATTR: ["href", "start", "value", "class", "title"],
  ADD_URI_SAFE_ATTR: ["start"],
  ALLOWED_URI_REGEXP: SAFE_LINK,
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};
export const OUTWARD = { target: "_blank", rel: "noopener noreferrer" };
const LINE_BREAK = /(<br ?\/?>)/i;
const WEB_ADDRESS = /(https?:\/\/[^\s<>"]*[^\s<>".,;:!?)\]'])/;

/** What a model or the bot's author wrote. */
export function markdown(text) {
  const fragment = document.adoptNode(DOMPurify.sanitize(toHtml(text), ALLOWED));
  for (const link of fragment.querySelectorAll("a")) Object.assign(link, OUTWARD);
  for (const source of fragment.querySelectorAll("var")) source.replaceWith(formula(source));
  for (const code of fragment.querySelectorAll("pre > code")) code.parentNode.replaceWith(codeBlock(code));
  for (const cell of fragment.querySelectorAll("th, td")) {
    breakLines(cell);
    cell.append(h("span.cell", {}, ...cell.childNodes));
  }
  for (const table of fragment.querySelectorAll("table")) {
    const scroller = h("div.wide", { role: "group", "aria-label": say.table, tabindex: 0 });
    table.replaceWith(scroller);
    scroller.append(table);
  }
  return fragment;
}

/** `<br>` is the only way to write a line break in a table, so there it is one, except in code. */
function breakLines(element) {
  for (const child of [...element.childNodes]) {
    if (child instanceof Text) child.replaceWith(...child.data.split(LINE_BREAK).map((part, at) => (at % 2 ? h("br") : part)));
    else if (child.matches("strong, em, del, a")) breakLines(child);
  }
}

/** What an operator wrote, exactly as typed, with its web addresses as links. */
export function linked(text) {
  return text.split(WEB_ADDRESS).map((part, at) => (at % 2 ? h("a", { href: part, ...OUTWARD }, part) : part));
}
