/** The articles that a reply drew on. */

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { markdown, OUTWARD } from "./markdown.js";
import { say } from "./text.js";

export function sourceList(sources) {
  const distinct = new Map(sources.map((source) => [`${source.file} ${source.title}`, source]));
  return h(
    "ul.sources",
    { "aria-label": say.sources },
    [...distinct.values()].map((source) => h("li", {}, opener(source))),
  );
}

/** A link to its page if it has one, or else a fold with its passage. A reply from release 1.0 has neither. */
function opener({ title, url, text }) {
  const label = [icon("article"), title];
  if (/^https?:\/\//i.test(url)) return h("a.source", { href: url, ...OUTWARD }, label);
  if (!text) return h("span.source", {}, label);
  return h("details", {}, h("summary.source", {}, label), h("div.passage.prose", { dir: "auto" }, markdown(text)));
}
