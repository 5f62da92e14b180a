/** What went wrong, and what the team can do about it. */

import { fill, h } from "../shared/dom.js";
import { count, moment, words } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { callText } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { settleButton } from "./changes.js";
import { userOf } from "./entries.js";
import { tell } from "./forms.js";
import { card, none, periodSheet } from "./sheet.js";
import { ANSWERS, compose } from "./written.js";

export const PROBLEMS = {
  unanswered: "Questions with no answer",
  not_helped: "Replies that did not help",
  stopped: "Replies that the guard stopped",
  tool_failed: "Tools that failed",
  outage: "Outages and failed turns",
};
const FIRST_ROWS = 10;

export const review = () => periodSheet("Review", "v1/review", cards);

function cards({ in_doubt, unanswered, cases, cut }, reload) {
  const done = async (these) => {
    const named = these.map(({ conversation, kind, message_id }) => ({ conversation, kind, message_id }));
    await ownerApi.call("POST", "v1/review", { cases: named });
    await reload();
  };
  const list = (kind, items, total, row) =>
    card(
      "whole",
      [PROBLEMS[kind], total > 0 && h("span.tag", {}, count(total))],
      cut.includes(kind) && h("small", {}, `These are the latest ${count(total)}. Older ones appear as you clear them.`),
      rows(items, (item) => row(item, done)),
    );
  const doubtful = (it) =>
    item(link(it, h("code", {}, callText(it)), h("small", {}, `${userOf(it)} · ${moment(it.at)}`)), settleButton(it.conversation, it, reload));
  return [
    in_doubt.length > 0 && card("whole", "Changes with an unknown outcome", rows(in_doubt, doubtful)),
    list("unanswered", unanswered, unanswered.flatMap((it) => it.cases).length, group),
    ...Object.entries(cases).map(([kind, items]) => list(kind, items, items.length, single)),
  ];
}

function rows(items, row) {
  if (!items.length) return none("Nothing to review.");
  const list = h("ul.cases", {}, items.slice(0, FIRST_ROWS).map(row));
  const showAll = () => (list.append(...items.slice(FIRST_ROWS).map(row)), more.remove());
  const more = button("small.more", `Show the other ${count(items.length - FIRST_ROWS)}`, showAll);
  return h("div", {}, list, items.length > FIRST_ROWS && more);
}

const item = (content, ...actions) => h("li", {}, content, h("div.actions", {}, actions));

const link = ({ conversation }, ...content) => h("a.entry", { href: `#${conversation}` }, content);

function caseLink(it) {
  return link(
    it,
    h("span.plain", { dir: "auto" }, it.text),
    it.kind !== "unanswered" && it.reply && h("span.muted.clipped", { dir: "auto" }, `Bot: ${it.reply}`),
    h("small", {}, [it.detail && words(it.detail), moment(it.at)].filter(Boolean).join(" · ")),
  );
}

const answerButton = (title, onSaved) => button("small", "Write the answer", () => compose(ANSWERS, { title }, onSaved));

const dismissButton = (cases, done) => button("quiet.small", "Dismiss", () => done(cases).catch(tell));

function group({ text, cases }, done) {
  const asked = h("div");
  const summary = h("summary", {}, h("span.plain", { dir: "auto" }, text), " ", h("span.tag", {}, `${count(cases.length)}×`));
  const content = h("details", { ontoggle: () => fill(asked, cases.map(caseLink)) }, summary, asked);
  return item(content, answerButton(text, () => done(cases)), dismissButton(cases, done));
}

function single(it, done) {
  return item(caseLink(it), it.kind === "not_helped" && answerButton(it.text, () => done([it])), dismissButton([it], done));
}
