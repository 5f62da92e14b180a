/** The step before publishing: what differs, and what the draft would have said in real conversations. */

import { fill, h, setText } from "../../shared/dom.js";
import { cost } from "../../shared/format.js";
import { button } from "../../shared/icons.js";
import { markdown } from "../../shared/markdown.js";
import { ownerApi } from "../../shared/owner.js";
import { dialog, tell } from "../forms.js";
import { me } from "../me.js";
import { card, none, sheet } from "../sheet.js";
import { changeRow, several } from "./changes.js";
import { draft, hasUnsaved } from "./draft.js";

const AT_ONCE = 2;

export const backToEditor = () => h("a.button.small", { href: "#guidance" }, "Back to the editor");

export function publishing() {
  async function load(reload) {
    const state = await draft.load();
    const cases = await ownerApi.call("GET", "v1/guidance/replays");
    const results = new Map();
    const bar = publishBar(state, results, reload);
    return [changesCard(state, reload), testsCard(cases, results, state, reload, bar.setTested), bar.element];
  }
  return sheet("Test and publish", load, backToEditor);
}

function changesCard({ changes, problem }, reload) {
  function row(change) {
    const { part, title, before, after, outdated } = change;
    const set = (text) => () => draft.save({ part, title, text, seen: after }).catch(tell).then(reload);
    const keep = outdated && [h("span.tag.warning", {}, "A colleague has published this since"), button("small", "Keep the draft’s", set(after))];
    const undo = () => dialog({ title: "Undo this change?", text: "The draft goes back to what is published.", action: "Undo it", act: set(before) });
    return changeRow(change, ...(keep || []), button("quiet.small", "Undo", undo));
  }
  const list = changes.length ? h("ul.cases", {}, changes.map(row)) : none("The draft is the same as what is published.");
  const left = hasUnsaved() && h("p.problem", {}, "Something that you wrote is not saved, and is left out. Go back to the editor.");
  return card("whole", "1. See what changes", left, problem && h("p.problem", {}, problem), list);
}

function testsCard({ tests, recent }, results, { problem }, reload, setTested) {
  const list = h("ul.cases.replays");
  const meter = h("progress", { hidden: true, "aria-label": "Progress" });
  const status = h("p.outcome", { role: "status" });
  const stop = button("small", "Stop", () => (waiting = []));
  const rows = new Map();
  let waiting = [];

  function show() {
    const shown = [...tests, ...recent.filter(({ id }) => results.has(id))];
    shown.sort((one, other) => urgency(results.get(other.id)) - urgency(results.get(one.id)));
    for (const each of shown) if (!rows.has(each.id)) rows.set(each.id, replayRow(each, results.get(each.id), reload));
    fill(list, shown.map(({ id }) => rows.get(id)));
  }

  async function run(cases) {
    waiting = [...cases];
    results.clear();
    rows.clear();
    Object.assign(meter, { max: cases.length, value: 0 });
    setRunning(true);
    setText(status, `0 of ${cases.length} done`);
    show();
    async function work() {
      while (waiting.length && list.isConnected) {
        const { id } = waiting.shift();
        results.set(id, await ownerApi.call("POST", "v1/guidance/replays", { id }, { patient: true }).catch((error) => ({ error })));
        rows.delete(id);
        meter.value = results.size;
        setText(status, `${results.size} of ${cases.length} done`);
        show();
      }
    }
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    setRunning(false);
    setTested(true);
    list.closest(".card").scrollIntoView();
    starts[0].classList.remove("primary");
    setText(status, summary([...results.values()]));
  }

  function setRunning(running) {
    meter.hidden = stop.hidden = !running;
    for (const start of starts) start.disabled = running || Boolean(problem);
  }

  const offer = (label, cases) => button("small", `${label} (${price(cases)})`, () => run(cases));
  const sample = several(recent.length, "recent conversation");
  const starts = [
    tests.length > 0 && offer(`Run ${several(tests.length, "saved test")}`, tests),
    recent.length > 0 && offer(tests.length ? `Run those and ${sample}` : `Replay ${sample}`, [...tests, ...recent]),
  ].filter(Boolean);
  starts[0]?.classList.add("primary");
  setTested(!starts.length);
  setRunning(false);
  show();
  return card(
    "whole",
    "2. Test it on real conversations",
    h("small", {}, "The customers’ words are said again to the draft. No tool runs, and the customers are not contacted."),
    starts.length ? h("div.actions.starts", {}, starts, stop, meter) : none("There are no conversations to replay yet."),
    status,
    list,
  );
}

const total = (all) => (all.some((it) => it.cost === null) ? null : all.reduce((sum, it) => sum + it.cost, 0));

function price(cases) {
  const dollars = total(cases);
  return dollars === null ? "cost unknown" : dollars ? `about ${cost(dollars)}` : "free";
}

/** What failed comes first, then the tests that passed, and then the rest by how much they changed. */
const urgency = (result) => (!result ? -1 : result.error || result.passed === false ? 4 : result.difference + (result.passed ? 2 : 0));

function summary(all) {
  const played = all.filter((it) => !it.error);
  const judged = played.filter((it) => it.passed !== null);
  const others = played.filter((it) => it.passed === null);
  return [
    judged.length && `${judged.filter((it) => it.passed).length} of ${several(judged.length, "test")} passed.`,
    others.length && `${others.filter((it) => it.difference).length} of ${several(others.length, "conversation")} changed.`,
    played.length < all.length && `${all.length - played.length} could not be replayed.`,
    total(played) && `It cost ${cost(total(played))}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function replayRow({ id, title, expectations }, result, reload) {
  const [kind, verdict] = verdictOf(result);
  const remove = () =>
    dialog({
      title: "Delete this test?",
      text: expectations.at(-1).should,
      action: "Delete it",
      danger: true,
      act: () => ownerApi.call("DELETE", `v1/guidance/tests/${id}`).then(reload),
    });
  const heading = [h(`span.tag.${kind}`, {}, verdict), " ", h("strong.plain", { dir: "auto" }, title)];
  const content = h(
    "details",
    { open: !result || Boolean(result.error || result.difference) || result.passed !== null },
    h("summary", {}, heading),
    expectations.map(({ should }) => h("p.plain", { dir: "auto" }, h("span.muted", {}, "It should: "), should)),
    result?.error && h("p.problem", {}, result.error.message),
    result?.reason && h("p.plain", { dir: "auto" }, h("span.muted", {}, "The verdict: "), result.reason),
    result?.not_run?.length > 0 && h("p.overlaps.plain", {}, `Not run, since the real conversation has no result for it: ${result.not_run.join(", ")}`),
    result?.turns && sideBySide(result.turns),
    h("div.actions", {}, h("a.button.quiet.small", { href: `#${id}` }, "Open the conversation"), expectations.length > 0 && button("quiet.small", "Delete the test", remove)),
  );
  return h("li", {}, content);
}

function verdictOf(result) {
  if (!result) return ["unrun", "Not run yet"];
  if (result.error) return ["bad", "Error"];
  if (result.passed !== null) return result.passed ? ["good", "Passed"] : ["bad", "Failed"];
  return result.difference ? ["accent", "Changed"] : ["same", "The same"];
}

function sideBySide(turns) {
  const cell = (answer, changed) =>
    h(
      changed ? "td.changed" : "td",
      {},
      answer ? h("div.prose", { dir: "auto" }, markdown(answer.text || "(No reply)")) : h("span.muted", {}, "The replay ended before this."),
      answer?.tools.map((call) => h("code", {}, call)),
      answer?.handed_over && h("span.tag.warning", {}, "Passed to a person"),
    );
  const rows = turns.flatMap(({ say, old, new: fresh }) => [
    h("tr", {}, h("td.plain.asked", { colspan: 2, dir: "auto" }, h("span.muted", {}, "Customer: "), say)),
    h("tr", {}, cell(old), cell(fresh, JSON.stringify(old) !== JSON.stringify(fresh))),
  ]);
  return h("table.side-by-side", {}, h("thead", {}, h("tr", {}, h("th", {}, "What the bot said"), h("th", {}, "With the draft"))), h("tbody", {}, rows));
}

function publishBar({ changes, problem, draft: { revision } }, results, reload) {
  async function publish() {
    const { version } = await ownerApi.call("POST", "v1/guidance/versions", { revision, operator: me.signature });
    draft.fixing = null;
    location.hash = `guidance?view=history&published=${version}`;
  }
  function pressed() {
    const failed = [...results.values()].filter((it) => it.passed === false).length;
    if (failed) dialog({ title: `Publish, although ${several(failed, "test")} failed?`, action: "Publish anyway", act: publish });
    else publish().catch((error) => (reload(), tell(error)));
  }
  const action = button("primary", "Publish", pressed);
  action.disabled = !changes.length || Boolean(problem);
  const about = h("div", {}, h("h3", {}, "3. Publish"), h("small", {}, "Customers get it within seconds. You can take it back under History."));
  function setTested(tested) {
    setText(action, tested ? "Publish" : "Publish untested");
    action.classList.toggle("primary", tested);
  }
  return { element: h("section.card.whole.publish-bar", {}, about, action), setTested };
}
