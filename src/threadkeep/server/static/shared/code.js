/** A block of code, coloured, with a button that copies it. */

import DOMPurify from "../vendor/purify.js";
import { fill, h, setText } from "./dom.js";
import { button } from "./icons.js";
import { lazily } from "./lazy.js";
import { say } from "./text.js";

const MAX_COLOURED = 20_000;
const COPIED_MS = 2000;
const COLOURS_ONLY = { ALLOWED_TAGS: ["span"], ALLOWED_ATTR: ["class"], RETURN_DOM_FRAGMENT: true };

const withHighlighter = lazily(() => import("../vendor/highlight.js"));

/** `source` is the `code` element that Markdown made. */
export function codeBlock(source) {
  const text = source.textContent.replace(/\n$/, "");
  const language = source.className.replace("language-", "");
  const code = h("code", {}, text);
  if (language && text.length <= MAX_COLOURED)
    withHighlighter((highlighter) => {
      if (!highlighter.getLanguage(language)) return;
      const { value } = highlighter.highlight(code.textContent, { language }); // It may have grown meanwhile.
      fill(code, DOMPurify.sanitize(value, COLOURS_ONLY));
    });
  return h(
    "div.code",
    { dir: "ltr", "data-language": language },
    h("div.code-bar", {}, h("span.clipped", {}, language), copyButton("quiet.small", code)),
    h("pre.wide", { role: "group", "aria-label": say.code, tabindex: 0 }, code),
  );
}

export function copyButton(kind, element) {
  const copy = button(kind, say.copy, async () => {
    await toClipboard(element);
    setText(copy, say.copied);
    setTimeout(() => setText(copy, say.copy), COPIED_MS);
  });
  return copy;
}

async function toClipboard(element) {
  try {
    await navigator.clipboard.writeText(element.textContent);
  } catch {
    getSelection().selectAllChildren(element); // Plain HTTP has no `clipboard`.
    document.execCommand("copy");
  }
}
