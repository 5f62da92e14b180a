/** A page of the console that loads its content, for a period or not. */

import { fill, h } from "../shared/dom.js";
import { ownerApi } from "../shared/owner.js";
import { stored } from "../shared/storage.js";
import { query } from "./forms.js";

const PERIODS = { 1: "Today", 7: "Last 7 days", 30: "Last 30 days", 90: "Last 90 days" };
const chosen = stored("period");

/** `load` gives the content, and is given the function that loads it again. `tools` is given that too. */
export function sheet(title, load, tools) {
  const body = h("div.cards");
  let round = 0;

  /** With `blank`, what is showing no longer applies, and goes at once. */
  async function reload(blank) {
    const mine = ++round;
    if (blank === true) fill(body, h("p.empty.whole", { role: "status" }, "Loading…"));
    const content = await load(reload).catch((error) => h("p.problem.whole", { role: "alert" }, error.message));
    if (mine === round) fill(body, content);
  }

  const element = h("div.sheet", {}, h("div.ends", {}, h("h2", {}, title), tools?.(reload)), body);
  reload(true);
  return element;
}

/** The period that is chosen, which the overview and the review share. */
export const period = () => ({
  days: Object.hasOwn(PERIODS, chosen.get()) ? chosen.get() : "30",
  timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
});

/** `draw` gets what the route answers for the period and the `filters`. */
export function periodSheet(title, path, draw, filters) {
  const load = async (reload) => draw(await ownerApi.call("GET", `${path}?${query({ ...period(), ...filters })}`), reload);
  const options = Object.entries(PERIODS).map(([value, name]) => h("option", { value, selected: value === period().days }, name));
  const picker = (reload) =>
    h("select.field", { "aria-label": "Period", onchange: (event) => (chosen.set(event.target.value), reload(true)) }, options);
  return sheet(title, load, picker);
}

export const dayName = (iso, parts = { month: "short", day: "numeric" }) =>
  new Date(iso).toLocaleDateString([], { ...parts, timeZone: "UTC" });

export const card = (size, title, ...content) => h(`section.card.${size}`, {}, h("h3", {}, title), ...content);

export const none = (text = "None in this period.") => h("p.empty", {}, text);
