/** One conversation before an operator: its transcript, what is known of it, and what they can do. */

import { errorRow } from "../shared/bubbles.js";
import { Composer } from "../shared/composer.js";
import { fill, h, oncePerFrame, setText, sync } from "../shared/dom.js";
import { Feed } from "../shared/feed.js";
import { moment, titleOf, words } from "../shared/format.js";
import { button, icon, iconButton } from "../shared/icons.js";
import { Inspector, pairs } from "../shared/inspector.js";
import { ownerApi } from "../shared/owner.js";
import { Transcript } from "../shared/transcript.js";
import { reasonOf, statusTag, userOf, whyUndelivered } from "./entries.js";
import { Facts } from "./facts.js";

export class Desk {
  #title = h("h2.clipped", { tabindex: -1, dir: "auto" }, "Conversation");
  #controls = h("div.controls");
  #about = h("div");
  #changes = h("div");
  #summary = h("section.part");
  #trouble = h("p.problem", { role: "alert" });
  #inspector = new Inspector();
  #inspectorTitle = h("h2.divider", { tabindex: -1 }, "Inspector");
  #feed;
  #facts;
  #transcript;
  #composer;
  #operator;
  #onStatus;

  /** `back` is the address of the list. `onStatus` is called when this operator has changed the status. */
  constructor(id, profile, operator, { back, onStatus }) {
    this.#operator = operator;
    this.#onStatus = onStatus;
    this.#feed = new Feed(
      ownerApi,
      id,
      oncePerFrame(() => this.#draw()),
    );
    this.#facts = new Facts(this.#feed.path);
    const names = { user: "Customer", assistant: profile.name };
    this.#transcript = new Transcript({ names, own: "operator", onInspect: (reply) => this.#inspect(reply) });
    this.#composer = new Composer({
      label: "Reply to the customer",
      limit: profile.max_characters,
      onSend: (text) => this.#reply(text),
    });
    this.element = h("div.desk", {}, this.#talk(back), this.#details());
  }

  focus() {
    this.#title.focus();
  }

  close() {
    this.#feed.close();
  }

  #talk(back) {
    const details = button("quiet.small.to-details", [icon("panel"), "Details"], () => this.#showDetails(true));
    return h(
      "section.desk-talk",
      { "aria-label": "Conversation" },
      h(
        "div.bar",
        {},
        h("a.icon-button.to-list", { href: back, "aria-label": "Back to the list" }, icon("back")),
        this.#title,
        details,
      ),
      this.#transcript.element,
      h("div.foot", {}, this.#trouble, this.#controls, this.#composer.element),
    );
  }

  #details() {
    return h(
      "section.details",
      { "aria-label": "Details" },
      h(
        "div.bar",
        {},
        h("h2", {}, "Details"),
        iconButton("close", "Close the details", () => this.#showDetails(false)),
      ),
      h(
        "div.inspector-body",
        { tabindex: 0 },
        this.#about,
        this.#facts.element,
        this.#changes,
        this.#summary,
        this.#inspectorTitle,
        this.#inspector.element,
      ),
    );
  }

  #showDetails(shown) {
    this.element.classList.toggle("showing-details", shown);
    this.element.querySelector(shown ? ".is-close" : ".to-details").focus();
  }

  async #inspect(reply) {
    const shown = this.#inspector.show(this.#feed, reply);
    this.#transcript.markInspected(reply);
    this.#showDetails(true);
    await shown;
    this.#inspectorTitle.focus();
    this.#inspectorTitle.scrollIntoView();
  }

  async #reply(text) {
    await ownerApi.call("POST", `${this.#feed.path}/replies`, { text, operator: this.#operator.name() });
    this.#transcript.toEnd();
    this.#onStatus();
  }

  async #setStatus(status) {
    this.#composer.complain("");
    this.#composer.focus();
    try {
      await ownerApi.call("POST", `${this.#feed.path}/status`, {
        status,
        operator: status === "human" ? this.#operator.name() : null,
      });
    } catch (error) {
      this.#composer.complain(error.message);
    }
    this.#onStatus();
  }

  #draw() {
    const { state, problem, ordered: messages } = this.#feed;
    setText(this.#trouble, problem?.message ?? state?.undelivered.map(whyUndelivered).join(" ") ?? "");
    if (!state) return;
    setText(this.#title, titleOf(state));
    this.#transcript.show({ messages, under: (message) => failure(state, message) });
    this.#transcript.announce(messages);
    sync(this.#controls, [[`${state.status} ${state.handoff?.operator}`, () => this.#buttons(state)]]);
    sync(this.#about, [[`${state.user} ${state.intent} ${state.turns} ${state.handoff?.reason} ${state.address}`, () => about(state)]]);
    fill(this.#changes, state.changes.length > 0 && changes(state));
    this.#facts.show(state.facts);
    fill(
      this.#summary,
      h("h3", {}, "Summary", !state.summary && h("span", {}, "None")),
      state.summary && h("p.plain", {}, state.summary),
    );
    this.#inspector.follow(this.#feed);
    this.#transcript.markInspected(this.#inspector.replyId);
  }

  #buttons(state) {
    const to = (status, kind, label) => state.status !== status && button(kind, label, () => this.#setStatus(status));
    return h(
      "div",
      {},
      statusTag(state),
      to("human", "primary.small", "Take over"),
      state.handoff && to("bot", "small", "Hand back"),
      to("resolved", "small", "Resolve"),
    );
  }
}

function failure(state, { id }) {
  const failed = state.failures.find((each) => each.message_id === id);
  return failed && [`failure ${id}`, () => errorRow(`The bot could not answer (${failed.error.code}).`)];
}

/** A change can end after a takeover, and then no reply tells of it. */
function changes(state) {
  const line = (run) => h("p.plain", {}, h("code", {}, `${run.tool}: ${run.outcome}`), ` ${Object.values(run.arguments)}`);
  return h("section.part", {}, h("h3", {}, "Changes made"), ...state.changes.map(line));
}

function about(state) {
  const { user, address, handoff, intent, persona, turns, created_at } = state;
  const values = {
    User: user,
    ...(address && { "Email to": address }),
    ...(handoff && { Handoff: reasonOf(handoff) }),
    ...(intent && { Intent: h("code", {}, intent) }),
    ...(persona && { Persona: words(persona) }),
    Began: moment(created_at),
    Turns: `${turns}`,
  };
  return h("section.part", {}, h("h3", {}, userOf(state)), pairs(values));
}
