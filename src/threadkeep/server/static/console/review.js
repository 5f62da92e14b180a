/** What went wrong, and what the team can do about it. */

import { fill, h } from "../shared/dom.js";
import { count, moment } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { callText } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { settleButton } from "./changes.js";
import { userOf } from "./entries.js";
import { dialog, tell } from "./forms.js";
import { card, none, periodSheet } from "./sheet.js";
import { ANSWERS, compose } from "./written.js";

export const PROBLEMS = {
  unanswered: "Questions with no answer",
  not_helped: "Replies that did not help",
  stopped: "Replies that the guard stopped",
  tool_failed: "Tools that failed",
  outage: "Outages and failed turns",
};
const ADVICE = {
  in_doubt: "A tool crashed or timed out while making these. Look in your own system, and say what came of each.",
  unanswered: "Questions that mean the same are grouped. Write the answer once, and the bot uses it at once.",
  not_helped: "The customer said no to “Did this help?”.",
  stopped: "The model wrote something that it had no grounds for, and the customer was given another reply.",
  tool_failed: "The tool crashed or timed out. The server’s log has the cause.",
  outage: "The model could not be used, or the turn ended in an error. The server’s log has the cause.",
};
const FIRST_ROWS = 10;

export const review = () => periodSheet("Review", "v1/review", cards);

function cards({ in_doubt, unanswered, cases, cut }, reload) {
  const done = async (these) => {
    const named = these.map(({ conversation, kind, message_id }) => ({ conversation, kind, message_id }));
    await ownerApi.call("POST", "v1/review", { cases: named });
    await reload();
  };
  const list = (kind, items, all, row) =>
    card(
      "whole",
      [PROBLEMS[kind], all.length > 0 && h("span.tag", {}, count(all.length))],
      all.length > 0 && h("small", {}, ADVICE[kind]),
      cut.includes(kind) && h("small", {}, `These are the latest ${count(all.length)}. Older ones appear as you clear them.`),
      rows(items, (item) => row(item, done)),
      items.length > 1 && h("div.actions", {}, dismissAllButton(all, done)),
    );
  const doubtful = (it) =>
    item(link(it, h("code", {}, callText(it)), h("small", {}, `${userOf(it)} · ${moment(it.at)}`)), settleButton(it.conversation, it, reload));
  return [
    in_doubt.length > 0 &&
      card("whole", "Changes with an unknown outcome", h("small", {}, ADVICE.in_doubt), rows(in_doubt, doubtful)),
    list("unanswered", unanswered, unanswered.flatMap((it) => it.cases), group),
    ...Object.entries(cases).map(([kind, items]) => list(kind, items, items, single)),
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

const link = ({ conversation, message_id }, ...content) => h("a.entry", { href: `#${conversation}/${message_id}` }, content);

function caseLink(it) {
  return link(
    it,
    h("span.plain", { dir: "auto" }, it.text),
    it.reply && h("span.muted.clipped", { dir: "auto" }, `Bot: ${it.reply}`),
    h("small", {}, [it.detail, moment(it.at)].filter(Boolean).join(" · ")),
  );
}

const answerButton = (title, onSaved) => button("small", "Write the answer", () => compose(ANSWERS, { title }, onSaved));

const dismissButton = (cases, done) => button("quiet.small", "Dismiss", () => done(cases).catch(tell));

const dismissAllButton = (cases, done) =>
  button("quiet.small", "Dismiss all…", () =>
    dialog({
      title: `Dismiss all ${count(cases.length)}?`,
      text: "They leave this list for the whole team. The conversations stay, and the overview still counts them.",
      action: "Dismiss them",
      act: () => done(cases),
    }),
  );

function group({ text, cases }, done) {
  const asked = h("div");
  const summary = h("summary", {}, h("span.plain", { dir: "auto" }, text), " ", h("span.tag", {}, `${count(cases.length)}×`));
  const content = h("details", { ontoggle: () => fill(asked, cases.map(caseLink)) }, summary, asked);
  return item(content, answerButton(text, () => done(cases)), dismissButton(cases, done));
}

function single(it, done) {
  return item(caseLink(it), it.kind === "not_helped" && answerButton(it.text, () => done([it])), dismissButton([it], done));
}
