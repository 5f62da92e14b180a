/** One conversation as its user drives it: what is stored, what is being answered, and what has yet to be sent. */

import { unreachable } from "../shared/api.js";
import { Feed } from "../shared/feed.js";
import { stored } from "../shared/storage.js";

export class Thread {
  /** Null until the server has the conversation. */
  feed = null;
  persona = null;
  /** `{ key, text, error? }` for each message that the server has not acknowledged. It outlasts the page. */
  unsent;
  /** The reply so far, by the id of the message that it answers. */
  drafts = new Map();
  /** Why a retry was refused, by message id. */
  refusals = new Map();

  #api;
  #scope;
  #onChange;
  #onStart;
  #onGone;
  #starting;
  #sending = false;
  #closing = new AbortController();

  /** `onStart` gets a new conversation's id. `onGone` gets the id of one that is no more, and its unsent texts. */
  constructor(api, scope, id, { onChange, onStart, onGone }) {
    this.#api = api;
    this.#scope = scope;
    this.#onChange = onChange;
    this.#onStart = onStart;
    this.#onGone = onGone;
    if (id) this.#follow(id);
    this.unsent = this.#outbox.get() ?? [];
    addEventListener("online", () => this.resend(), { signal: this.#closing.signal });
  }

  send(text) {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-"); // randomUUID is missing on plain HTTP.
    this.#keep([...this.unsent, { key, text }]);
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
    await this.#api.call(method, `${this.feed.path}/${route}`, body);
  }

  close() {
    this.#closing.abort();
    this.feed?.close();
  }

  get #outbox() {
    return stored(`${this.#scope} unsent ${this.feed?.id ?? "new"}`);
  }

  #keep(unsent) {
    this.unsent = unsent;
    this.#outbox.set(unsent.length ? unsent.map(({ key, text }) => ({ key, text })) : null);
    this.#onChange();
  }

  async #start() {
    if (this.feed) return;
    this.#starting ??= this.#create().finally(() => (this.#starting = null));
    await this.#starting;
  }

  async #create() {
    const conversation = await this.#api.call("POST", "v1/conversations", { persona: this.persona });
    this.#outbox.set(null);
    this.#follow(conversation.id);
    this.feed.state = conversation;
    this.#keep(this.unsent);
    if (this.#closing.signal.aborted) this.feed.close();
    else this.#onStart(conversation.id);
  }

  #follow(id) {
    let wasCut = false;
    this.feed = new Feed(this.#api, id, () => {
      if (this.feed.problem?.code === "not_found") {
        const texts = this.unsent.map(({ text }) => text);
        this.#keep([]);
        return this.#onGone(id, texts);
      }
      for (const { key } of this.unsent) {
        if ([...this.feed.messages.values()].some((message) => message.key === key)) this.discard(key);
      }
      if (wasCut && !this.feed.problem) this.resend();
      wasCut = Boolean(this.feed.problem);
      this.#onChange();
    });
  }

  async #deliver({ key, text }) {
    await this.#start();
    const id = await this.#turn(`${this.feed.path}/messages`, { body: { text }, headers: { "Idempotency-Key": key } });
    if (!this.feed.messages.has(id)) this.feed.messages.set(id, { id, role: "user", text });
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
