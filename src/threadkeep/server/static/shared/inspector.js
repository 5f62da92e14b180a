/** What the model was given for a reply, and why. For the team only. */

import { fill, h, styled } from "./dom.js";
import { cost, count, moment, words } from "./format.js";
import { button } from "./icons.js";
import { ownerApi } from "./owner.js";

const PARTS = {
  rules: "Rules",
  tools: "Tools",
  summary: "Summary",
  window: "Recent turns",
  recalled: "Recalled",
  attachments: "Attachments",
  facts: "Facts",
  articles: "Articles",
  results: "Results",
  notes: "Notes",
  message: "Message",
};
const MOVES = {
  Call: "Asked for",
  Resume: "Took up the task that was waiting",
  Agree: "Took the message as a yes",
  Decline: "Took the message as a no",
  FollowUp: "Acted on the news of a change",
  Withdraw: "Withdrew a change that waited for approval",
  OpenProcedure: "Opened the procedure",
  Search: "Searched the articles for",
  LookBack: "Searched the transcript for",
  Forget: "Forgot the fact",
  Speak: "Replied",
  NoAnswer: "Said that it had no answer",
  OfferPerson: "Offered a person",
  HandOver: "Handed over to a person:",
  LeaveQueue: "Left the queue",
  LeaveAddress: "Noted an email address",
};
const WORDINGS = {
  "model wording": "in the model’s words",
  "authored wording": "in fixed words",
  "code wording": "in words from the bot’s own code",
  "outage wording": "in fixed words, as the model was down",
};
const SPEAKERS = { user: "User", assistant: "Bot", operator: "Operator" };

export class Inspector {
  #body = h("div.inspection", { onpointerdown: () => (this.#reading = true), onkeydown: () => (this.#reading = true) });
  #newer = button("small.newer", "Show the latest reply", () => this.#showLatest());
  element = h("div", { onwheel: () => (this.#reading = true) }, this.#newer, this.#body);
  /** The id of the reply that it shows. */
  replyId = null;
  #path;
  #feed;
  #latest;
  #reading = false;
  #options;

  /** Unless it `follows`, it never leaves a reply by itself. `costs` says whether the reader may see them. */
  constructor({ follows, costs }) {
    this.#options = { follows, costs };
    this.#newer.hidden = true;
  }

  /** Show each new reply of a feed as it comes, but only offer it to someone who is reading another. */
  follow(feed) {
    const latest = feed?.state && feed.ordered.findLast((message) => message.role === "assistant" && message.reply_to);
    const same = feed === this.#feed;
    if (same && latest?.id === this.#latest) return;
    [this.#feed, this.#latest] = [feed, latest?.id];
    if (same && this.replyId && (this.#reading || !this.#options.follows)) this.#newer.hidden = false;
    else this.#showLatest();
  }

  /** Show a reply that someone has chosen. */
  show(feed, replyId) {
    this.#reading = replyId !== this.#latest;
    return this.#load(feed, replyId);
  }

  #showLatest() {
    this.show(this.#feed, this.#latest);
  }

  async #load(feed, replyId) {
    this.#newer.hidden = !this.#latest || replyId === this.#latest;
    const path = (this.#path = replyId && `${feed.path}/messages/${replyId}/inspection`);
    this.replyId = replyId;
    if (!path)
      return fill(this.#body, h("p.empty", {}, "When the bot replies, this shows what it was given, and why."));
    const content = await (feed.inspect?.(replyId) ?? ownerApi.call("GET", path)).then(
      (it) => sections(it, this.#options.costs),
      (error) => h("p.problem", {}, error.message),
    );
    const which = h("p.inspected-reply.clipped", { dir: "auto" }, feed.messages.get(replyId)?.text.slice(0, 200));
    if (path === this.#path) fill(this.#body, which, content);
  }
}

/** Those that have nothing in them are only named, at the end. */
function sections(it, costs) {
  const texts = (all) => all.map((text) => h("blockquote.plain", { dir: "auto" }, text));
  const offered = it.tools.length > 0 && h("p.muted", {}, `Tools offered: ${it.tools.join(", ")}`);
  const several = it.calls.length > 1;
  const decision = { Intent: h("code", {}, it.intent), "Kind of reply": h("code", {}, it.plan), Model: it.model ?? "Not called" };
  if (it.guidance_version) decision.Guidance = `Version ${it.guidance_version}`;
  // A reply from before release 2.0 has no prompt to show, only its parts.
  const prompt = it.prompt.length
    ? [[folded, "The prompt as it was sent", it.prompt.map(promptLine)]]
    : [
        [folded, "Recent turns", it.window.map(excerpt)],
        [folded, "Notes beside the message", texts(it.notes)],
      ];
  const drafts = it.stopped_drafts.length ? [[section, "Stopped drafts", it.stopped_drafts.map(stoppedDraft)]] : [];
  const all = [
    [section, "Decision", [pairs(decision)]],
    [section, "Moves", it.moves.length ? [h("ol.moves", {}, it.moves.map(move))] : []],
    [section, "Guard events", it.guard_events.map(guardEvent)],
    ...drafts,
    [section, "Tool runs", it.tool_runs.map(toolRun)],
    [section, "Model calls", it.calls.map((call, at) => modelCall(call, at, costs))],
    [section, several ? "Budget of the last prompt" : "Prompt budget", budget(it)],
    ...prompt,
    [section, "Facts in memory", [...Object.entries(it.facts).map(fact), ...it.forgotten.map(forgotten)]],
    [section, "The visitor’s page", it.page ? [h("code", {}, it.page), h("small", {}, "As their browser gave it.")] : []],
    [section, "Passages of articles", it.passages.map(passage)],
    [section, "Operators’ promises", texts(it.promises)],
    [section, "Recalled turns", it.recalled.map(excerpt)],
    [section, "Summary", it.summary ? [h("p.plain", { dir: "auto" }, it.summary)] : []],
    [folded, "Rules", it.rules ? [h("div.item", {}, texts([it.rules]), offered)] : []],
    [folded, "Earlier results", it.earlier_results.map(toolRun)],
    [section, `Tokens${costs ? " and cost" : ""}${several ? `, over ${it.calls.length} calls` : ""}`, [usage(it, costs)]],
  ];
  const empty = all.filter(([, , content]) => !content.length).map(([, title]) => title.toLowerCase());
  return [
    ...all.map(([draw, title, content]) => content.length > 0 && draw(title, content)),
    empty.length > 0 && h("p.part.muted", {}, `This reply had none of these: ${empty.join(", ")}.`),
  ];
}

const section = (title, content) => h("section.part", {}, h("h3", {}, title), content);

function folded(title, content) {
  const summary = h("summary", {}, h("h3", {}, title, content.length > 1 && h("span", {}, count(content.length))));
  return h("details.part.folded", {}, summary, h("div.item", {}, content));
}

/** The server writes a move as its name, and perhaps a colon and its details. */
function move(line) {
  const [, name, details] = /^([^:]*)(?:: )?(.*)$/s.exec(line);
  return h("li", {}, MOVES[name] ?? name, " ", WORDINGS[details] ?? (details && h("code", {}, details)));
}

function guardEvent({ rule, words }) {
  return h("div.item", {}, h("code", {}, rule), words && h("blockquote", { dir: "auto" }, words));
}

function stoppedDraft({ text, told }) {
  const after = told ? [h("small", {}, "The model was then told:"), h("blockquote.plain", { dir: "auto" }, told)] : [];
  return h("div.item", {}, h("blockquote.plain", { dir: "auto" }, text), after);
}

const ROLES = { system: "Instructions", user: "To the model", assistant: "From the model", tool: "Result" };

function promptLine({ role, text, calls }) {
  return h(
    `blockquote.sent.from-${role}`,
    {},
    h("small", {}, ROLES[role]),
    text && h("p.plain", { dir: "auto" }, text),
    calls.map((call) => h("p", {}, h("code", {}, callText({ tool: call.name, arguments: call.arguments })))),
  );
}

const PURPOSES = { reply: "For the reply", more: "For further changes", check: "For a check", intent: "To understand the message", summary: "For the summary", photo: "To describe a photo" };

function modelCall({ purpose, model, usage, milliseconds, answer, error }, at, costs) {
  const figures = [`${count(usage.input)} in`, `${count(usage.output)} out`, `${count(milliseconds)} ms`];
  return h(
    "div.item",
    {},
    h("p.call", {}, `${at + 1}. ${PURPOSES[purpose] ?? words(purpose)}`, error && h("span.tag.warning", {}, words(error))),
    h("small", {}, [model, ...figures, costs && usage.cost !== null && cost(usage.cost)].filter(Boolean).join(" · ")),
    answer && h("blockquote.plain", {}, answer),
  );
}

function forgotten(name) {
  return h("div.item", {}, pairs({ [words(name)]: h("span.tag.warning", {}, "Forgotten or replaced since") }));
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
  if (!used.length) return [h("p.muted", {}, "No prompt was sent, because the reply is in fixed words.")];
  const total = used.reduce((sum, part) => sum + parts[part], 0);
  return [
    h("p.total", {}, h("strong", {}, count(total)), ` of ${count(budget)} tokens`),
    h(
      "div.budget",
      { "aria-hidden": "true" },
      used.map((part) => styled(h(`i.of-${part}`), { width: `${(100 * parts[part]) / total}%` })),
    ),
    h(
      "ul.legend",
      {},
      used.map((part) => h("li", {}, h(`i.of-${part}`), PARTS[part], h("span", {}, count(parts[part])))),
    ),
  ];
}

function fact([name, { value, source, signed_in }]) {
  const otherwise = signed_in ? "From their sign-in." : "Set by the team or by code, or carried over.";
  const origin = source ? excerpt(source) : h("p.muted", {}, otherwise);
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

export function callText({ tool, arguments: given }) {
  return `${tool}(${Object.entries(given)
    .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
    .join(", ")})`;
}

export function outcomeTag({ outcome }) {
  return h(outcome === "ok" ? "span.tag.good" : "span.tag.warning", {}, outcome === "ok" ? "OK" : words(outcome));
}

function toolRun(run) {
  const result = run.data ?? run.result;
  const call = h("p.call", {}, h("code", {}, callText(run)), outcomeTag(run));
  return h("div.item", {}, call, result && h("blockquote.plain.result", { tabindex: 0 }, result));
}

function usage({ usage, upkeep }, costs) {
  const summarised = upkeep.input + upkeep.output;
  return pairs({
    Input: `${count(usage.input)} (${count(usage.cached)} cached)`,
    Output: count(usage.output),
    ...(costs && { Cost: cost(usage.cost) }),
    ...(summarised && { "Summary tokens": count(summarised) }),
    ...(summarised && costs && { "Summary cost": cost(upkeep.cost) }),
  });
}
