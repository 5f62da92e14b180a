/** One conversation as its user drives it: what is stored, what is being answered, and what has yet to be sent. */

import { unreachable } from "../shared/api.js";
import { Files } from "../shared/attachments.js";
import { Feed } from "../shared/feed.js";
import { draftOf, outboxOf, seenOf, withMessages } from "./kept.js";
import { pageAddress } from "./link.js";
import { Reading } from "./reading.js";

const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID is missing on plain HTTP.

export class Thread {
  /** Null until the server has the conversation. */
  feed = null;
  reading = null;
  persona = null;
  files;
  /** `{ key, text, attachments?, page?, answers?, error? }` for each message that the server has not acknowledged. It is stored. */
  unsent;
  /** The reply so far, by the id of the message that it answers. */
  drafts = new Map();
  /** Why a retry was refused, by message id. */
  refusals = new Map();

  #api;
  #identity;
  #language;
  #onChange;
  #onStart;
  #onGone;
  #starting;
  #sending = false;
  #closing = new AbortController();

  /** `onStart` gets a new conversation's id. `onGone` hears that the conversation is no more. */
  constructor(api, identity, id, { language, onChange, onStart, onGone }) {
    this.#api = api;
    this.#identity = identity;
    this.#language = language;
    this.#onChange = onChange;
    this.#onStart = onStart;
    this.#onGone = onGone;
    this.files = new Files(api, () => this.#start().then(() => this.feed.path));
    if (id) this.#follow(id);
    this.unsent = this.#outbox.get() ?? [];
    const { signal } = this.#closing;
    addEventListener("online", () => this.resend(), { signal });
    document.addEventListener("visibilitychange", () => this.reading?.report(), { signal });
    addEventListener("pagehide", () => this.reading?.report(), { signal, capture: true });
  }

  get id() {
    return this.feed?.id ?? null;
  }

  /** `answers` is the id of the question that it answers, and then it can answer no other. */
  send({ text, attachments, page, answers = this.#openConfirmation }) {
    this.#keep([...this.unsent, { key: newKey(), text, attachments, page, answers }]);
    this.resend();
  }

  /** Send what is unsent, in order, up to the first that fails. Its key makes a second copy harmless. */
  async resend() {
    if (this.#sending) return;
    this.#sending = true;
    for (let next; (next = this.unsent[0]) && !this.#closing.signal.aborted;) {
      next.error = null;
      this.#onChange();
      try {
        await this.#deliver(next);
      } catch (error) {
        next.error = error;
        if (error.code === "not_found") this.feed?.reconnect();
        if (this.unsent.includes(next)) break;
      }
    }
    this.#sending = false;
    this.#onChange();
  }

  discard(key) {
    this.#keep(this.unsent.filter((each) => each.key !== key));
  }

  /** Give up sending, and get the text back. */
  takeBack() {
    const text = this.unsent.map((each) => each.text).join("\n");
    this.#keep([]);
    return text;
  }

  /** Finish the failed turn of a stored message. */
  async retry(id) {
    this.refusals.delete(id);
    this.drafts.set(id, "");
    this.#onChange();
    try {
      await this.#turn(`${this.feed.path}/messages/${id}/retry`, {});
    } catch (error) {
      this.drafts.delete(id);
      this.refusals.set(id, error);
      this.#onChange();
    }
  }

  /** Call one of the conversation's routes. What it changes comes back through the feed. */
  async act(method, route, body) {
    await this.#start();
    return this.#api.call(method, `${this.feed.path}/${route}`, body);
  }

  close() {
    this.#closing.abort();
    this.feed?.close();
    this.files.close();
    this.reading?.report();
  }

  /** A typed yes may be held up just as a pressed one may, and must not agree to whatever is asked by then. */
  get #openConfirmation() {
    const { state, ordered } = this.feed ?? {};
    const isLast = state && !this.unsent.length && !state.pending.length && state.last_id === ordered.at(-1)?.id;
    return isLast && state.question === "confirm" ? state.question_id : undefined;
  }

  get #outbox() {
    return outboxOf(this.#identity, this.id);
  }

  /** Another tab may have unsent messages of its own in the same outbox, and those stay. */
  #keep(unsent) {
    const dropped = this.unsent.filter((each) => !unsent.includes(each)).map(({ key }) => key);
    const kept = withMessages(this.#outbox.get() ?? [], unsent).filter(({ key }) => !dropped.includes(key));
    this.unsent = unsent;
    this.#outbox.set(kept.length ? kept.map(({ error, ...message }) => message) : null);
    this.#onChange();
  }

  async #start() {
    if (this.feed) return;
    this.#starting ??= this.#create().finally(() => (this.#starting = null));
    await this.#starting;
  }

  /** The key is kept until a conversation is in use, so that an answer which is lost leaves no empty one behind. */
  async #create() {
    const key = this.#identity.stored("new key");
    key.set(key.get() ?? newKey());
    const { timeZone: timezone } = Intl.DateTimeFormat().resolvedOptions();
    const body = { persona: this.persona, timezone, language: this.#language, page: pageAddress() };
    const headers = { "Idempotency-Key": `${key.get()} ${encodeURIComponent(this.persona)}` };
    const conversation = await this.#api.call("POST", "v1/conversations", body, { headers });
    if (this.#closing.signal.aborted) throw unreachable();
    const draft = draftOf(this.#identity, null);
    draftOf(this.#identity, conversation.id).set(draft.get());
    for (const spent of [key, draft]) spent.set(null);
    const { unsent } = this;
    this.#keep([]);
    this.#follow(conversation.id);
    this.feed.state = conversation;
    this.#keep(unsent);
    this.#onStart(conversation.id);
  }

  #follow(id) {
    let wasCut = false;
    this.feed = new Feed(this.#api, id, () => {
      if (this.feed.problem?.code === "not_found") return this.#onGone();
      for (const { key } of this.unsent) {
        if ([...this.feed.messages.values()].some((message) => message.key === key)) this.discard(key);
      }
      if (wasCut && !this.feed.problem) this.resend();
      wasCut = Boolean(this.feed.problem);
      this.#onChange();
    });
    this.reading = new Reading(this.#api, this.feed, seenOf(this.#identity, id));
  }

  async #deliver({ key, text, attachments = [], page, answers }) {
    await this.#start();
    if (!this.unsent.some((each) => each.key === key)) return; // It was taken back meanwhile.
    const body = { text, attachments: attachments.map(({ id }) => id), page, answers };
    const request = { body, headers: { "Idempotency-Key": key } };
    const id = await this.#turn(`${this.feed.path}/messages`, request);
    if (!this.feed.messages.has(id)) this.feed.messages.set(id, { id, role: "user", text, attachments });
    this.discard(key);
  }

  /** Gives the message's id as soon as the server has it, and goes on reading the reply. */
  async #turn(path, options) {
    const events = this.#api.events("POST", path, { ...options, signal: this.#closing.signal });
    const id = (await events.next()).value?.data.message_id;
    if (!id) throw unreachable();
    this.#readReply(id, events);
    return id;
  }

  async #readReply(id, events) {
    this.drafts.set(id, "");
    try {
      for await (const { kind, data } of events) {
        if (kind === "delta") this.drafts.set(id, this.drafts.get(id) + data.text);
        if (kind === "reset") this.drafts.set(id, "");
        if (kind === "message") this.feed.messages.set(data.id, data);
        this.#onChange();
      }
    } catch {
      this.feed.reconnect(); // The turn goes on without us, and the feed will bring its end.
    }
    this.drafts.delete(id);
    this.#onChange();
  }
}
