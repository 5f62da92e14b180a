/** How the bot has been doing. */

import { fill, h, styled } from "../shared/dom.js";
import { cost, count, moment, percent, words } from "../shared/format.js";
import { ownerApi } from "../shared/owner.js";

const PERIODS = [7, 30, 90];

export function overview() {
  const body = h("div.cards");
  const options = PERIODS.map((days) => h("option", { value: days, selected: days === 30 }, `Last ${days} days`));
  const period = h("select.field", { "aria-label": "Period", onchange: load }, options);

  async function load() {
    const days = period.value;
    const content = await ownerApi
      .call("GET", `v1/overview?days=${days}`)
      .then(cards, (error) => h("p.problem", { role: "alert" }, error.message));
    if (days === period.value) fill(body, content);
  }

  load();
  return h("div.overview", {}, h("div.ends", {}, h("h2", {}, "Overview"), period), body);
}

function cards(it) {
  const figure = (label, value, note) =>
    h("section.card.figure", {}, h("h3", {}, label), h("strong", {}, value), h("small", {}, note));
  return [
    figure("Conversations", count(it.conversations), `${count(it.turns)} turns`),
    figure("Handoff rate", percent(it.handoff_rate), "went to a person"),
    figure("Resolution rate", percent(it.resolution_rate), "are marked resolved"),
    figure("Cost", cost(it.usage.cost), `${count(it.usage.input + it.usage.output)} tokens`),
    h("section.card.whole", {}, h("h3", {}, "Conversations by day"), volume(Object.entries(it.by_day))),
    h("section.card.half", {}, h("h3", {}, "Intents"), intents(Object.entries(it.by_intent))),
    h("section.card.half", {}, h("h3", {}, "Messages that no intent or article fitted"), unmatched(it.unmatched)),
  ];
}

const dayName = (iso) => new Date(iso).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });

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
  const axis = [dayName(days[0][0]), `Busiest day: ${count(most)}`, dayName(days.at(-1)[0])];
  return h(
    "div",
    {},
    h("ol.volume", {}, days.map(column)),
    h(
      "div.ends",
      {},
      axis.map((text) => h("small", {}, text)),
    ),
  );
}

function intents(totals) {
  if (!totals.length) return h("p.empty", {}, "None in this period.");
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

function unmatched(messages) {
  if (!messages.length) return h("p.empty", {}, "None in this period.");
  const row = ({ conversation, at, text }) =>
    h(
      "li",
      {},
      h("a.entry", { href: `#${conversation}` }, h("span.plain", { dir: "auto" }, text), h("small", {}, moment(at))),
    );
  return h("ul.entries", {}, messages.map(row));
}
