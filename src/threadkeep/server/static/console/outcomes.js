/** How conversations ended: the overview's cards, and the list that each figure opens. */

import { fill, h, styled } from "../shared/dom.js";
import { cost, count, moment, percent, titleOf } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { assessedBy, correct, OUTCOMES } from "./assessment.js";
import { query, tell } from "./forms.js";
import { me } from "./me.js";
import { card, dayName, none, period, periodSheet, sheet } from "./sheet.js";

const FIGURES = {
  assessed: "Assessed conversations",
  confirmed: "Resolved, and confirmed",
  judged: "Resolved, as judged",
  ...OUTCOMES,
  helped: "The customer said it helped",
  not_helped: "The customer said it did not help",
};
/** What the chart can show. Each has the figures that it stacks, from the bottom up. */
const MEASURES = {
  outcomes: { name: "Outcomes", parts: ["confirmed", "judged", "handed_over", "abandoned", "unresolved"] },
  satisfaction: { name: "Satisfaction", parts: ["helped", "not_helped"] },
  cost: { name: "Cost of a resolution", parts: ["resolved"] },
};
const TONES = { resolved: ".good", handed_over: ".accent", abandoned: "", unresolved: ".warning" };
const TOPICS_SHOWN = 8;

const share = (part, whole) => (whole ? percent(part / whole) : "–");
const price = ({ resolved, cost_per_resolution }) => (resolved ? cost(cost_per_resolution) : "–");
const opens = (filters, ...text) => h("a", { href: `#overview?${query(filters)}` }, ...text);
const sum = (figures, names) => names.reduce((total, name) => total + figures[name], 0);

export function outcomeCards(overview) {
  const it = overview.outcomes;
  const figure = (label, value, ...note) => card("figure", label, h("strong", {}, value), h("small", {}, ...note));
  const part = (figure, words) => opens({ figure }, `${count(it[figure])} ${words}`);
  const resolved = opens({ figure: "resolved" }, share(it.resolved, it.assessed));
  const satisfied = opens({ figure: "helped" }, share(it.helped, it.helped + it.not_helped));
  return [
    h(
      "div.headline.whole",
      {},
      figure("Resolved by the bot", resolved, part("confirmed", "confirmed by customers"), " and ", part("judged", "judged")),
      figure("Satisfaction", satisfied, part("helped", "said it helped"), " and ", part("not_helped", "that it did not")),
      me.isOwner && figure("Cost of a resolution", opens({ figure: "assessed" }, price(it)), "With the cost of those that were not resolved"),
    ),
    overTime(overview),
    card("whole", "Topics, with the most unresolved first", topics(overview.by_topic)),
  ];
}

/** The card keeps its own choice of measure and topic. */
function overTime(overview) {
  const select = (label, options, onchange) =>
    h("select.field", { "aria-label": label, onchange }, options.map(([value, name]) => h("option", { value }, name)));
  const measures = Object.entries(MEASURES).filter(([key]) => key !== "cost" || me.isOwner);
  const measure = select("Measure", measures.map(([key, { name }]) => [key, name]), draw);
  const topic = select("Topic", [["", "All topics"], ...overview.by_topic.map(({ id, name }) => [id, name])], narrow);
  const body = h("div");
  let shown = { figures: overview, topic: "" };

  async function narrow() {
    const id = topic.value;
    const figures = await ownerApi.call("GET", `v1/overview?${query({ ...period(), topic: id })}`).catch((error) => void tell(error));
    if (id !== topic.value) return;
    if (figures) shown = { figures, topic: id };
    topic.value = shown.topic;
    draw();
  }

  function draw() {
    const { assessed, helped, not_helped } = shown.figures.outcomes;
    fill(body, assessed + helped + not_helped > 0 && chart(shown.figures, measure.value, shown.topic));
  }

  draw();
  const heading = h("div.ends.choices", {}, h("h3", {}, "How conversations ended"), measure, topic);
  return h("section.card.whole", {}, heading, body, h("small.footnote", {}, whenAssessed(overview.assess_after)));
}

function whenAssessed(seconds) {
  if (!seconds) return "Assessing conversations is turned off.";
  const minutes = Math.ceil(seconds / 60);
  const quiet = minutes === 1 ? "a minute" : `${count(minutes)} minutes`;
  return `A model assesses each conversation once it has been quiet for ${quiet}. Choose any figure to see its conversations.`;
}

function chart({ outcomes, outcomes_by_day, versions }, measure, topic) {
  const { parts } = MEASURES[measure];
  const isCost = measure === "cost";
  const days = Object.entries(outcomes_by_day);
  const dearest = Math.max(...days.map(([, it]) => it.cost_per_resolution ?? 0));

  function column([day, it]) {
    const total = sum(it, parts);
    const height = (name) => (isCost ? it.cost_per_resolution / (dearest || 1) : it[name] / total);
    const told = (name) => `${FIGURES[name]}: ${count(it[name])}`;
    const piece = (name) => {
      const label = `${dayName(day)}. ${isCost ? price(it) : told(name)}`;
      const link = opens({ figure: isCost ? "assessed" : name, topic, day });
      Object.assign(link, { className: name, title: label, ariaLabel: label, tabIndex: -1 });
      return styled(link, { height: `${100 * height(name)}%` });
    };
    const published = versions.filter((each) => each.day === day).map((each) => each.version);
    const mark = published.length > 0 && h("span.mark", {}, h("span", { title: `Published: version ${published.join(", ")}` }, `v${published.at(-1)}`));
    return h("li", {}, parts.filter((name) => it[name]).map(piece), mark);
  }

  const key = (name) =>
    h("li", {}, h(`i.${name}`), opens({ figure: name, topic }, FIGURES[name]), h("span.muted", {}, `${count(outcomes[name])} · ${share(outcomes[name], sum(outcomes, parts))}`));
  const axis = [dayName(days[0][0]), isCost ? `Dearest day: ${cost(dearest)}` : "Each day’s shares", dayName(days.at(-1)[0])];
  return [
    h("ol.stacks", {}, days.map(column)),
    h("div.ends", {}, axis.map((text) => h("small", {}, text))),
    !isCost && h("ul.keys", {}, parts.map(key)),
    versions.length > 0 && h("small.footnote", {}, "A dashed line marks each day on which a version of the guidance was published."),
  ];
}

function topics(all) {
  if (!all.length) return none();
  const columns = [
    ["Assessed", "assessed", (it) => count(it.assessed)],
    ["Unresolved", "unresolved", (it) => count(it.unresolved)],
    ["To a person", "handed_over", (it) => count(it.handed_over)],
    ["Resolved", "resolved", (it) => share(it.resolved, it.assessed)],
    ["Confirmed", "confirmed", (it) => share(it.confirmed, it.assessed)],
    ["Satisfaction", "helped", (it) => share(it.helped, it.helped + it.not_helped)],
    me.isOwner && ["Per resolution", "assessed", price],
  ].filter(Boolean);
  const row = ({ id, name, outcomes }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row", dir: "auto" }, name),
      columns.map(([label, figure, value]) => h("td", { "data-label": label }, opens({ figure, topic: id }, value(outcomes)))),
      h("td.improve", {}, outcomes.unresolved > 0 && improve(name)),
    );
  const head = h("tr", {}, ["Topic", ...columns.map(([label]) => label), h("span.unseen", {}, "Guidance")].map((name) => h("th", { scope: "col" }, name)));
  const rows = h("tbody", {}, all.slice(0, TOPICS_SHOWN).map(row));
  const more = button("small.onward", `Show all ${all.length} topics`, () => (fill(rows, all.map(row)), more.remove()));
  return [h("table.figures.by-topic", {}, h("thead", {}, head), rows), all.length > TOPICS_SHOWN && more];
}

const improve = (topic) =>
  h("a.button.small", { href: me.mayEdit ? `#guidance?${query({ topic })}` : "#answers", "aria-label": `Improve the guidance on ${topic}` }, "Improve");

/** The conversations behind a figure. `filters` has the figure, and perhaps a topic's id and a day. */
export function behindFigure(filters) {
  const path = "v1/overview/conversations";
  const title = Object.hasOwn(FIGURES, filters.figure) ? FIGURES[filters.figure] : FIGURES.assessed;
  const load = (after) => ownerApi.call("GET", `${path}?${query({ ...period(), ...filters, after })}`);

  function draw(first) {
    const list = h("ul.cases");
    const more = button("small.onward", "Show more", () => {
      more.disabled = true;
      load(more.value).then(add, tell).finally(() => (more.disabled = false));
    });
    const add = ({ conversations, next }) => {
      list.append(...conversations.map(ended));
      Object.assign(more, { value: next, hidden: !next });
    };
    add(first);
    const topic = filters.topic && first.conversations[0]?.assessment.topic;
    const scope = [topic ?? (filters.topic ? "One topic" : "All topics"), filters.day && dayName(filters.day)];
    const empty = !list.children.length && none("None. A conversation that has expired or was erased is still counted, but not listed.");
    return [
      h("div.ends.whole", {}, h("a", { href: "#overview" }, "← Overview"), topic && improve(topic)),
      card("whole", scope.filter(Boolean).join(" · "), empty, list, more),
    ];
  }

  return filters.day ? sheet(title, () => load().then(draw)) : periodSheet(title, path, draw, filters);
}

function ended(conversation) {
  const { id, assessment, feedback } = conversation;
  const about = [moment((assessment ?? feedback).at), assessment?.topic, assessment && assessedBy(assessment), feedback && FIGURES[feedback.helped ? "helped" : "not_helped"]];
  const redraw = (corrected) => {
    const next = ended({ ...conversation, assessment: corrected.assessment });
    row.replaceWith(next);
    setTimeout(() => next.querySelector("button").focus());
  };
  const row = h(
    "li",
    {},
    h(
      "a.entry",
      { href: `#${id}` },
      h("strong", { dir: "auto" }, titleOf(conversation)),
      assessment?.reason && h("span", { dir: "auto" }, assessment.reason),
      h("small", {}, about.filter(Boolean).join(" · ")),
    ),
    assessment && h(`span.tag${TONES[assessment.outcome]}`, {}, OUTCOMES[assessment.outcome]),
    button("small", "Correct…", () => correct(id, assessment, redraw)),
  );
  return row;
}
