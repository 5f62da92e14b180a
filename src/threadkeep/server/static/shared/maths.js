/** LaTeX as MathML, which the browser sets and a screen reader speaks. */

import { fill, h } from "./dom.js";
import { lazily } from "./lazy.js";
import { say } from "./text.js";

const vendor = (name) => new URL(`../vendor/${name}`, import.meta.url);
const styledRoots = new WeakSet();

const withTemml = lazily(() => {
  // Without a maths font, which many devices lack, brackets and roots do not stretch. It is made from bytes because
  // a shadow root cannot declare a font, and so that no content policy needs a `font-src`.
  fetch(vendor("stix-two-math.woff2"))
    .then(async (response) => document.fonts.add(new FontFace("STIX2", await response.arrayBuffer())))
    .catch(() => {});
  return import(vendor("temml.js"));
});

/** `source` is the `var` element that Markdown made. A formula that cannot be read stays as it was written. */
export function formula(source) {
  const displayMode = source.className === "displayed";
  const element = h(displayMode ? "span.formula.wide" : "span.formula", {}, source.textContent);
  if (displayMode) offerScrolling(element, true);
  else new ResizeObserver(() => offerScrolling(element, element.scrollWidth > element.clientWidth)).observe(element);
  element.dataset.tex = source.title; // So that `patch` never takes it for another formula.
  withTemml((temml) => {
    try {
      // In TeX a bare % begins a comment, which would hide the rest of the line.
      const tex = source.title.replace(/(?<!\\)%/g, "\\%");
      temml.render(tex, element, { displayMode, wrap: "tex", throwOnError: true, maxSize: [10, 200] });
      requestAnimationFrame(() => element.isConnected && addStyles(element.getRootNode()));
    } catch {
      fill(element, source.textContent);
    }
  });
  return element;
}

/** A formula that is too wide, and has nowhere to break, must be scrollable by keyboard too. */
function offerScrolling(element, offered) {
  for (const [name, value] of Object.entries({ role: "group", "aria-label": say.formula, tabindex: 0 })) {
    if (offered) element.setAttribute(name, value);
    else element.removeAttribute(name);
  }
}

function addStyles(root) {
  if (!styledRoots.has(root)) (root.head ?? root).append(h("link", { rel: "stylesheet", href: vendor("temml.css") }));
  styledRoots.add(root);
}
