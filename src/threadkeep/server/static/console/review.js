/** What went wrong, and what the team can do about it. */

import { fill, h, setText } from "../shared/dom.js";
import { count, moment } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { callText } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { ANSWERS, compose } from "./answers.js";
import { settleButton } from "./changes.js";
import { CAUSES, userOf } from "./entries.js";
import { dialog, tell } from "./forms.js";
import { card, none, periodSheet } from "./sheet.js";

export const PROBLEMS = {
  undelivered: "Replies that were not delivered",
  unanswered: "Questions with no answer",
  not_helped: "Replies that did not help",
  stopped: "Replies that the guard stopped",
  forbidden: "Changes that the rules check refused",
  tool_failed: "Tools that failed",
  outage: "Outages and failed turns",
};
const ADVICE = {
  in_doubt: "These are pending elsewhere, or their tool crashed or timed out. Look in your own system, and say what came of each.",
  undelivered: "These could not be sent to the customer, who has not seen them. Reach the customer in another way.",
  unanswered: "Questions that mean the same are grouped. Write the answer once, and the bot uses it at once.",
  not_helped: "The customer pressed “This didn’t help”.",
  stopped: "The model wrote something that it had no grounds for, and the customer was given another reply.",
  forbidden: "The customer was not offered the change. If a refusal is wrong, make that rule clearer.",
  tool_failed: "The tool crashed or timed out. The server’s log has the cause.",
  outage: "The model could not be used, or the turn ended in an error. The server’s log has the cause.",
};
const ANSWERABLE = ["unanswered", "not_helped"];
const FIRST_ROWS = 10;

export const review = () => periodSheet("Review", "v1/review", cards);

function cards({ in_doubt, unanswered, cases, cut }, reload) {
  const doubt = (it) => {
    const about = [it.outcome === "pending" && "Pending", it.user ? userOf(it) : "An erased user", moment(it.at)];
    const lines = [h("code", {}, callText(it)), h("small", {}, about.filter(Boolean).join(" · "))];
    const gone = h("small", {}, "Its conversation has been deleted.", it.key && ` Its key is ${it.key}.`);
    return item(it.deleted ? h("div.entry", {}, lines, gone) : link(it, ...lines), settleButton(it.conversation, it, reload));
  };
  const { undelivered = [], ...others } = cases;
  const grouped = (list) => [...Map.groupBy(list, (it) => it.group)].map(([text, cases]) => (cases.length > 1 ? { text, cases } : cases[0]));
  const lists = {
    ...(undelivered.length > 0 && { undelivered: undelivered.map((it) => ({ ...it, detail: `It ${CAUSES[it.detail]}` })) }),
    unanswered,
    ...Object.fromEntries(Object.entries(others).map(([kind, list]) => [kind, grouped(list)])),
  };
  return [
    in_doubt.length > 0 && card("whole", "Changes to settle", h("small", {}, ADVICE.in_doubt), rows(in_doubt, doubt)),
    ...Object.entries(lists).map(([kind, items]) => list(kind, items, cut.includes(kind), reload)),
  ];
}

/** A row that has been dealt with goes by itself, so that the rest of the page stays as it is until the list is empty. */
function list(kind, items, isCut, reload) {
  const left = new Set(items.flatMap((it) => it.cases ?? [it]));
  if (!left.size) return card("whole", PROBLEMS[kind], none("Nothing to review."));
  const total = h("span.tag", {}, count(left.size));

  async function done(cases, row) {
    const named = cases.map(({ conversation, kind, message_id }) => ({ conversation, kind, message_id }));
    await ownerApi.call("POST", "v1/review", { cases: named });
    for (const it of cases) left.delete(it);
    if (!left.size) return reload();
    setText(total, count(left.size));
    (row.nextElementSibling ?? row.previousElementSibling)?.querySelector("summary, a").focus();
    row.remove();
  }

  function row(it) {
    const cases = it.cases ?? [it];
    const dealtWith = () => done(cases, element);
    const wordings = [...new Set(cases.map(({ text }) => text))];
    async function answered(ticked) {
      const served = cases.filter(({ text }) => wordings.length === 1 || ticked[wordings.indexOf(text)]);
      await done(served, element);
      if (served.length < cases.length) reload();
    }
    const answer = () => compose(ANSWERS, { title: it.text }, answered, wordings.length > 1 && checklist(wordings));
    const element = item(
      it.cases ? group(it) : caseLink(it),
      ANSWERABLE.includes(kind) && button("small", "Write the answer", answer),
      button("quiet.small", "Dismiss", () => dealtWith().catch(tell)),
    );
    return element;
  }

  const dismissAll = () =>
    dialog({
      title: `Dismiss all ${count(left.size)}?`,
      text: "They leave this list for the whole team. The conversations stay, and the overview still counts them.",
      action: "Dismiss them",
      act: () => done([...left]),
    });
  return card(
    "whole",
    [PROBLEMS[kind], total],
    h("small", {}, ADVICE[kind], isCut && ` These are the latest ${count(left.size)}. Older ones appear when you have cleared them.`),
    rows(items, row),
    items.length > 1 && h("div.actions", {}, button("quiet.small", "Dismiss all…", dismissAll)),
  );
}

function checklist(wordings) {
  const line = (text, at) => h("label", { dir: "auto" }, h("input", { type: "checkbox", name: `${at}`, checked: true }), text);
  return h("fieldset.checklist", {}, h("legend", {}, "It answers these, which then leave the review"), wordings.map(line));
}

function rows(items, row) {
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

function group({ text, cases }) {
  const asked = h("div");
  const summary = h("summary", {}, h("span.plain", { dir: "auto" }, text || "The model could not be used"), " ", h("span.tag", {}, `${count(cases.length)}×`));
  return h("details", { ontoggle: () => fill(asked, cases.map(caseLink)) }, summary, asked);
}
