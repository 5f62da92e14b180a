/** What the model was given for a reply, and why. For the owner only. */

import { fill, h, styled } from "./dom.js";
import { cost, count, moment, words } from "./format.js";
import { ownerApi } from "./owner.js";

const PARTS = {
  rules: "Rules",
  tools: "Tools",
  summary: "Summary",
  window: "Recent turns",
  recalled: "Recalled",
  facts: "Facts",
  articles: "Articles",
  notes: "Notes",
  message: "Message",
};
const SPEAKERS = { user: "User", assistant: "Bot", operator: "Operator" };

export class Inspector {
  element = h("div.inspection");
  /** The id of the reply that it shows. */
  replyId = null;
  #path;
  #latest;

  /** Show each new reply of a feed as it comes. */
  follow(feed) {
    const latest = feed?.state && feed.ordered.findLast((message) => message.role === "assistant" && message.reply_to);
    const key = `${feed?.path} ${latest?.id}`;
    if (key === this.#latest) return;
    this.#latest = key;
    this.show(feed, latest?.id);
  }

  async show(feed, replyId) {
    const path = (this.#path = replyId && `${feed.path}/messages/${replyId}/inspection`);
    this.replyId = replyId;
    if (!path)
      return fill(this.element, h("p.empty", {}, "When the bot replies, this shows what it was given, and why."));
    const content = await ownerApi.call("GET", path).then(sections, (error) => h("p.problem", {}, error.message));
    if (path === this.#path) fill(this.element, content);
  }
}

function sections(it) {
  const facts = Object.entries(it.facts);
  return [
    section(
      "Decision",
      pairs({ Intent: h("code", {}, it.intent), Plan: h("code", {}, it.plan), Model: it.model ?? "Not called" }),
    ),
    section("Prompt budget", budget(it), "No prompt was sent: the reply is an authored wording."),
    section("Facts in memory", facts.map(fact)),
    section("Tool runs", it.tool_runs.map(toolRun)),
    section("Passages", it.passages.map(passage)),
    section("Recalled turns", it.recalled.map(excerpt)),
    section("Summary", it.summary ? [h("p.plain", {}, it.summary)] : []),
    section(
      "Guard events",
      it.guard_events.map(({ rule, words }) =>
        h("div.item", {}, h("code", {}, rule), words && h("blockquote", {}, words)),
      ),
    ),
    section("Tokens and cost", usage(it)),
  ];
}

function section(title, content, whenEmpty) {
  const none = content.length === 0;
  return h(
    "section.part",
    {},
    h("h3", {}, title, none && !whenEmpty && h("span", {}, "None")),
    none ? whenEmpty && h("p.muted", {}, whenEmpty) : content,
  );
}

export function pairs(values) {
  return h(
    "dl.pairs",
    {},
    Object.entries(values).flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

function budget({ parts, budget }) {
  const used = Object.keys(PARTS).filter((part) => parts[part]);
  if (!used.length) return [];
  const total = used.reduce((sum, part) => sum + parts[part], 0);
  return [
    h("p.total", {}, h("strong", {}, count(total)), ` of ${count(budget)} tokens`),
    h(
      "div.budget",
      { "aria-hidden": "true" },
      used.map((part) => styled(h(`i.of-${part}`), { width: `${(100 * parts[part]) / budget}%` })),
    ),
    h(
      "ul.legend",
      {},
      used.map((part) => h("li", {}, h(`i.of-${part}`), PARTS[part], h("span", {}, count(parts[part])))),
    ),
  ];
}

function fact([name, { value, source }]) {
  const origin = source ? excerpt(source) : h("p.muted", {}, "Set by the owner, or carried over.");
  return h("div.item", {}, pairs({ [words(name)]: h("strong", {}, value) }), origin);
}

function excerpt({ message_id, role, at, text, conversation }) {
  return h(
    "blockquote",
    {},
    h("p.plain", { dir: "auto" }, text),
    h("small", {}, `${SPEAKERS[role]} · ${conversation ? "another conversation" : `message ${message_id}`} · ${moment(at)}`),
  );
}

function passage({ heading, score, source }) {
  return h(
    "details.item",
    {},
    h("summary", { dir: "auto" }, heading, " ", h("span.tag", {}, `Score ${score.toFixed(2)}`)),
    h("blockquote", {}, h("p.plain", { dir: "auto" }, source.text), h("small", {}, source.file)),
  );
}

function toolRun({ tool, arguments: given, outcome, result }) {
  const call = `${tool}(${Object.entries(given)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(", ")})`;
  const tag = h(outcome === "ok" ? "span.tag.good" : "span.tag.warning", {}, outcome === "ok" ? "OK" : words(outcome));
  return h("div.item", {}, h("p.call", {}, h("code", {}, call), tag), result && h("blockquote.plain", {}, result));
}

function usage({ usage, upkeep }) {
  const summarised = upkeep.input + upkeep.output;
  return pairs({
    Input: `${count(usage.input)} (${count(usage.cached)} cached)`,
    Output: count(usage.output),
    Cost: cost(usage.cost),
    ...(summarised && { "Summary tokens": count(summarised), "Summary cost": cost(upkeep.cost) }),
  });
}
