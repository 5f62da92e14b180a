/** Showing how one text of the guidance differs from another. */

import { h } from "../../shared/dom.js";
import { count, words } from "../../shared/format.js";

/** Past this many pairs of words, the middle of a text is shown as replaced whole. */
const MOST_PAIRS = 1_000_000;

export const several = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function changeRow({ part, title, before, after, by }, ...actions) {
  const name = title ? `${words(part.slice(0, -1))}: ${title}` : words(part);
  const verb = !before ? "Added" : !after ? "Removed" : "Changed";
  return h(
    "li",
    {},
    h(
      "div.item",
      {},
      h("strong.plain", { dir: "auto" }, name),
      h("p.plain.diff", { dir: "auto" }, marked(before, after)),
      h("small", {}, `${verb} by ${by}`),
    ),
    h("div.actions", {}, actions),
  );
}

function marked(before, after) {
  const [old, fresh] = [before, after].map((text) => text.match(/\s+|\S+/g) ?? []);
  const start = [];
  const end = [];
  while (old.length && old[0] === fresh[0]) start.push(["span", (old.shift(), fresh.shift())]);
  while (old.length && old.at(-1) === fresh.at(-1)) end.unshift(["span", (old.pop(), fresh.pop())]);
  const isLarge = old.length * fresh.length > MOST_PAIRS;
  const middle = isLarge ? [["del", old.join("")], ["ins", fresh.join("")]] : aligned(old, fresh);
  const runs = [];
  for (const [tag, text] of [...start, ...middle, ...end]) {
    if (runs.at(-1)?.[0] === tag) runs.at(-1)[1] += text;
    else runs.push([tag, text]);
  }
  return runs.map(([tag, text]) => h(tag, {}, text));
}

/** By their longest common subsequence. Spaces do not count, or a rewritten sentence would be cut up at each. */
function aligned(old, fresh) {
  const same = (i, j) => old[i] === fresh[j] && (old[i].trim() || old[i - 1] === fresh[j - 1]);
  const shared = Array.from({ length: old.length + 1 }, () => new Uint16Array(fresh.length + 1));
  for (let i = old.length; i--; )
    for (let j = fresh.length; j--; ) shared[i][j] = same(i, j) ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
  const steps = [];
  for (let i = 0, j = 0; i < old.length || j < fresh.length; ) {
    if (i < old.length && same(i, j)) steps.push(["span", (j++, old[i++])]);
    else if (i < old.length && (j === fresh.length || shared[i + 1][j] >= shared[i][j + 1])) steps.push(["del", old[i++]]);
    else steps.push(["ins", fresh[j++]]);
  }
  return steps;
}
