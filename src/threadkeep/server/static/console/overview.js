/** How the bot has been doing. */

import { h, styled } from "../shared/dom.js";
import { cost, count, moment, percent, words } from "../shared/format.js";
import { me } from "./me.js";
import { behindFigure, outcomeCards } from "./outcomes.js";
import { PROBLEMS } from "./review.js";
import { card, dayName, none, periodSheet } from "./sheet.js";

/** With more days than this, only the first and the last have room for their names. */
const DAYS_NAMED = 7;
const TASKS = { finished: "Finished", refused: "Refused", abandoned: "Abandoned", failed: "Failed", in_doubt: "In doubt" };

/** With a figure among the `filters`, it lists the conversations behind that. */
export const overview = (filters) => (filters.figure ? behindFigure(filters) : periodSheet("Overview", "v1/overview", cards));

function cards(it) {
  const figure = (label, value, note) => card("figure", label, h("strong", {}, value), h("small", {}, note));
  const hasIntents = Object.keys(it.by_intent).some((name) => name !== "other");
  const tasks = (outcome) => count(Object.values(it.by_tool).reduce((sum, tool) => sum + tool[outcome], 0));
  return [
    ...outcomeCards(it),
    h(
      "div.headline.whole",
      {},
      figure("Conversations begun", count(it.conversations), `${count(it.turns)} ${it.turns === 1 ? "message" : "messages"} received`),
      figure("Handoff rate", percent(it.handoff_rate), `of ${count(it.active)} active`),
      figure("Tasks finished", tasks("finished"), `${tasks("abandoned")} abandoned`),
      me.isOwner && figure("Cost", cost(it.usage.cost), costNote(it.usage)),
    ),
    card("whole", `Conversations by day (${it.timezone.replaceAll("_", " ")} time)`, volume(Object.entries(it.by_day))),
    card("half", "Tasks by tool", byTool(Object.entries(it.by_tool))),
    card("half", "What went wrong", problems(it.problems)),
    hasIntents && card("half", "Intents", intents(Object.entries(it.by_intent))),
    card(hasIntents ? "half" : "whole", "Questions with no answer", unmatched(it.unmatched, it.problems.unanswered)),
  ];
}

const costNote = ({ cost, input, output }) => `${count(input + output)} tokens${cost === null ? ", with no price set" : ""}`;

function byTool(tools) {
  if (!tools.length) return none();
  const head = h("tr", {}, ["Tool", ...Object.values(TASKS)].map((name) => h("th", { scope: "col" }, name)));
  const row = ([tool, figures]) =>
    h("tr", {}, h("th", { scope: "row" }, words(tool)), Object.keys(TASKS).map((name) => h("td", {}, count(figures[name]))));
  return h("table.figures.by-tool", {}, h("thead", {}, head), h("tbody", {}, tools.map(row)));
}

function problems(totals) {
  const row = ([kind, name]) => h("tr", {}, h("th", { scope: "row" }, name), h("td", {}, count(totals[kind])));
  return [
    h("table.figures", {}, h("tbody", {}, Object.entries(PROBLEMS).map(row))),
    h("a.onward", { href: "#review" }, "Go through them"),
  ];
}

function volume(days) {
  const most = Math.max(...days.map(([, total]) => total));
  const column = ([day, total]) => {
    const label = `${dayName(day)}: ${count(total)}`;
    return h(
      "li",
      { title: label },
      styled(h("i"), { height: `${(100 * total) / (most || 1)}%` }),
      h("span.unseen", {}, label),
    );
  };
  const chart = h("ol.volume", {}, days.map(column));
  const caption = ([day, total]) => h("small", {}, h("strong", {}, count(total)), dayName(day, { weekday: "short" }));
  if (days.length <= DAYS_NAMED) return h("div", {}, chart, h("div.days", { "aria-hidden": "true" }, days.map(caption)));
  const axis = [dayName(days[0][0]), `Busiest day: ${count(most)}`, dayName(days.at(-1)[0])];
  return h("div", {}, chart, h("div.ends", {}, axis.map((text) => h("small", {}, text))));
}

function intents(totals) {
  const most = Math.max(...totals.map(([, total]) => total));
  const row = ([name, total]) =>
    h(
      "li",
      {},
      h("div.ends", {}, words(name), h("span.muted", {}, count(total))),
      styled(h("i"), { width: `${(100 * total) / most}%` }),
    );
  return h("ul.shares", {}, totals.map(row));
}

function unmatched(messages, total) {
  if (!messages.length) return none();
  const row = ({ conversation, at, text }) =>
    h(
      "li",
      {},
      h("a.entry", { href: `#${conversation}` }, h("span.plain", { dir: "auto" }, text), h("small", {}, moment(at))),
    );
  const cut = total > messages.length && h("small", {}, `These are the latest ${messages.length} of ${count(total)}.`);
  return [cut, h("ul.entries.short", {}, messages.map(row))];
}
