/** Where an operator writes: a reply or a private note. Each keeps its draft, for each conversation. */

import { Composer } from "../shared/composer.js";
import { h } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { stored } from "../shared/storage.js";
import { expected } from "./controls.js";
import { tell } from "./forms.js";
import { me } from "./me.js";
import { pickSavedReply } from "./answers.js";

const NOTE_CHARACTERS = 10_000;
const DRAFT_DAYS = 7;

export class Writing {
  #feed;
  #onSent;
  #drafts;
  #composers;
  #tabs;
  #mode = "reply";

  constructor(feed, profile, files, onSent) {
    this.#feed = feed;
    this.#onSent = onSent;
    this.#drafts = stored(`draft ${me.account ?? ""}`);
    this.#composers = {
      reply: this.#composer("reply", "Reply to the customer", profile.max_characters, (...reply) => this.#reply(...reply), { profile, files: () => files }),
      note: this.#composer("note", "Note for the team only", NOTE_CHARACTERS, (text) => this.#note(text)),
    };
    const tab = (label, mode) => button("quiet.small", label, () => this.#use(mode));
    this.#tabs = { reply: tab("Reply", "reply"), note: tab("Note", "note") };
    const saved = button("quiet.small", "Saved replies", () => pickSavedReply((text) => this.#insert(text)).catch(tell));
    this.element = h("div.writing", {}, h("div.modes", {}, Object.values(this.#tabs), saved), h("div"));
    this.#show();
    // It was on its way when the page was left. If it did arrive, the server does not store it twice.
    for (const [mode, unsent] of [["reply", this.#draft.sending?.text], ["note", this.#draft.noting]])
      if (unsent && !this.#composers[mode].text.includes(unsent)) this.#composers[mode].restore(unsent);
    this.#keep({ noting: null });
  }

  /** Attach to the reply what is dropped or pasted in `area`. */
  watch(area) {
    this.#composers.reply.tray.watch(area);
  }

  complain(message) {
    this.#composers[this.#mode].complain(message);
  }

  focus() {
    this.#composers[this.#mode].focus();
  }

  /** A reply that seemed to fail, and is in the transcript after all, is taken out of the box. */
  notice(messages) {
    const { sending } = this.#draft;
    if (!sending || !messages.some(({ key }) => key === `reply:${sending.key}`)) return;
    this.#keep({ sending: null });
    const { reply } = this.#composers;
    if (reply.text === sending.text) reply.text = "";
    reply.tray.drop(sending.attachments ?? []);
  }

  forget() {
    this.#keep({ reply: null, note: null, sending: null });
  }

  get #draft() {
    return this.#drafts.get()?.[this.#feed.id] ?? {};
  }

  #keep(change) {
    const all = { ...this.#drafts.get(), [this.#feed.id]: { ...this.#draft, ...change, at: Date.now() } };
    const wanted = ({ reply, note, sending, noting, at }) => (reply || note || sending || noting) && Date.now() - at < DRAFT_DAYS * 864e5;
    this.#drafts.set(Object.fromEntries(Object.entries(all).filter(([, draft]) => wanted(draft))));
  }

  #composer(mode, label, limit, onSend, attaching) {
    const composer = new Composer({ label, limit, onSend, ...attaching, onInput: (text) => this.#keep({ [mode]: text }) });
    composer.text = this.#draft[mode] ?? "";
    return composer;
  }

  #use(mode) {
    this.#mode = mode;
    this.#show();
    this.focus();
  }

  #show() {
    for (const [mode, tab] of Object.entries(this.#tabs)) tab.ariaPressed = String(mode === this.#mode);
    this.element.dataset.mode = this.#mode;
    this.element.lastChild.replaceWith(this.#composers[this.#mode].element);
  }

  #insert(text) {
    const { reply } = this.#composers;
    reply.text = [reply.text, text].filter(Boolean).join("\n");
    this.#use("reply");
  }

  async #reply(text, files) {
    const { state, path } = this.#feed;
    const attachments = files.map(({ id }) => id);
    const body = { text, attachments, operator: me.requireName(), expect: state && expected(state) };
    const earlier = this.#draft.sending;
    const isSame = earlier?.text === text && String(earlier.attachments ?? []) === String(attachments);
    const key = isSame ? earlier.key : crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#keep({ sending: { text, attachments, key } });
    try {
      await ownerApi.call("POST", `${path}/replies`, body, { headers: { "Idempotency-Key": key } });
    } catch (error) {
      if (!error.retryable) this.#keep({ sending: null });
      if (!this.#feed.ordered.some((message) => message.key === `reply:${key}`)) throw error;
    }
    if (this.#draft.sending?.key === key) this.#keep({ sending: null });
    this.#onSent();
  }

  async #note(text) {
    this.#keep({ noting: text });
    await ownerApi.call("POST", `${this.#feed.path}/notes`, { text, operator: me.signature }).finally(() => this.#keep({ noting: null }));
    this.#onSent();
  }
}
