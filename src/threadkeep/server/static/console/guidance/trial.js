/** A chat with the draft. */

import { thinkingRow } from "../../shared/bubbles.js";
import { Composer } from "../../shared/composer.js";
import { fill, h, setText } from "../../shared/dom.js";
import { button } from "../../shared/icons.js";
import { Inspector } from "../../shared/inspector.js";
import { ownerApi } from "../../shared/owner.js";
import { Transcript } from "../../shared/transcript.js";
import { me } from "../me.js";
import { draft } from "./draft.js";

const ABOUT = "Write as a customer would. Lookups are real, but nothing is changed, nobody is notified, and nothing is counted.";
const LONGEST_MESSAGE = 100_000;

export class Trial {
  #transcript = new Transcript({ names: { user: "You", assistant: "The draft" }, own: "user", onInspect: (id) => this.#inspect(id) });
  #composer = new Composer({ label: "Message the draft", limit: LONGEST_MESSAGE, onSend: (text) => this.#send(text) });
  #inspector = new Inspector({ follows: false, costs: me.isOwner });
  #inspection = h("div.trial-inspection", { hidden: true, tabindex: 0, role: "region", "aria-label": "Inspector" });
  #about = h("p.empty", {}, ABOUT);
  #user = h("input.field", { placeholder: "As a guest", "aria-label": "The customer’s id", title: "To try it as a customer, enter their id." });
  #chat;

  constructor() {
    const close = button("quiet.small", "Close", () => (this.#inspection.hidden = true));
    fill(this.#inspection, h("div.ends.divider", {}, h("h3", {}, "Inspector"), close), this.#inspector.element);
    this.element = h(
      "section.trial",
      { "aria-label": "Try the draft" },
      h("div.bar", {}, h("h2", {}, "Try the draft"), me.isOwner && this.#user, button("small", "Start again", () => this.#start())),
      this.#transcript.element,
      this.#inspection,
      h("div.foot", {}, this.#composer.element),
    );
    this.#start();
  }

  describe({ has_hooks }) {
    setText(this.#about, has_hooks ? `${ABOUT} Your engineer’s hooks do not run here.` : ABOUT);
  }

  startWith(text) {
    this.#start();
    this.element.scrollIntoView();
    this.#press(text);
  }

  #start() {
    const inspections = new Map();
    // It has what the inspector reads of a conversation's feed.
    this.#chat = { messages: new Map(), inspections, inspect: async (id) => inspections.get(id) };
    this.#inspection.hidden = true;
    this.#draw();
  }

  #press(text) {
    this.#send(text).catch((error) => this.#composer.complain(error.message));
  }

  async #send(text) {
    const chat = this.#chat;
    if (chat.sending) throw new Error("Wait for the reply first.");
    chat.sending = text;
    this.#draw();
    this.#transcript.toEnd();
    try {
      await draft.load();
      const body = { text, trial: chat.last?.trial, user_id: this.#user.value.trim() || undefined };
      chat.last = await ownerApi.call("POST", "v1/guidance/trials", body, { patient: true });
      const { message, reply, inspection } = chat.last;
      chat.messages.set(message.id, message);
      if (reply) chat.messages.set(reply.id, reply);
      if (reply) chat.inspections.set(reply.id, inspection);
    } finally {
      chat.sending = null;
      this.#draw();
    }
  }

  #inspect(id) {
    this.#inspection.hidden = false;
    this.#inspector.show(this.#chat, id);
    this.#transcript.markInspected(id);
  }

  #draw() {
    const { sending, last } = this.#chat;
    const messages = [...this.#chat.messages.values()];
    const choices = ["confirm", "person"].includes(last?.question) ? ["Yes", "No"] : (last?.reply?.options ?? []);
    const buttons = () => h("li.actions.choices", {}, choices.map((text) => button("small", text, () => this.#press(text))));
    const handedOver = () => h("li.row.deed", {}, "A real customer would now be waiting for your team.");
    const sent = () => h("li.row.from-user", {}, h("div.bubble.plain", { dir: "auto" }, sending));
    const after = sending
      ? [[`sent ${sending}`, sent], ["thinking", () => thinkingRow("The draft")]]
      : [choices.length > 0 && [`choices ${last.message.at}`, buttons], last?.status === "waiting" && ["waiting", handedOver]];
    this.#user.disabled = Boolean(sending || last);
    this.#transcript.show({ messages, under: () => null, before: [["about", () => h("li", {}, this.#about)]], after });
    this.#transcript.announce(messages);
  }
}
