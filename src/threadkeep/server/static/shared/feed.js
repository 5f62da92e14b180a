/** A conversation's messages and state, kept current across lost connections. */

import { ApiError, backoff } from "./api.js";

export class Feed {
  /** By id. */
  messages = new Map();
  /** The conversation as the server last told it; null until the transcript has loaded. */
  state = null;
  /** Why it is not being followed right now, if it is not. "not_found" is final. */
  problem = null;

  #api;
  #onChange;
  #connection;
  #timer;
  #after = 0;
  #failures = 0;
  #closing = new AbortController();

  constructor(api, id, onChange) {
    this.id = id;
    this.path = `v1/conversations/${id}`;
    this.#api = api;
    this.#onChange = onChange;
    const { signal } = this.#closing;
    addEventListener("online", () => this.reconnect(), { signal });
    document.addEventListener("visibilitychange", () => this.reconnect(), { signal });
    this.reconnect();
  }

  get ordered() {
    return [...this.messages.values()].sort((a, b) => a.id - b.id);
  }

  /** A hidden tab stays disconnected: a browser allows only six HTTP/1.1 connections to a server, over all tabs. */
  reconnect() {
    this.#disconnect();
    if (document.hidden || this.#closing.signal.aborted) return;
    this.#connection = new AbortController();
    this.#follow(this.#connection.signal);
  }

  close() {
    this.#closing.abort();
    this.#disconnect();
  }

  #disconnect() {
    clearTimeout(this.#timer);
    this.#connection?.abort();
  }

  async #follow(signal) {
    try {
      const headers = { "Last-Event-ID": this.#after };
      for await (const event of this.#api.events("GET", `${this.path}/events`, { headers, signal })) {
        if (signal.aborted) return;
        this.#hear(event);
      }
    } catch (error) {
      if (signal.aborted) return;
      this.problem = error;
      if (error.code === "not_found") this.close();
      this.#onChange();
    }
    if (!signal.aborted) this.#timer = setTimeout(() => this.reconnect(), backoff(this.#failures++));
  }

  #hear({ kind, data }) {
    if (kind === "message") {
      this.messages.set(data.id, data);
      this.#after = data.id;
    } else if (kind === "status") {
      this.state = data;
      this.problem = null;
      this.#failures = 0;
    } else if (kind === "error" && !data.message_id) {
      throw new ApiError(data.error); // A failed turn's error is in the state as well; this one is the stream's own.
    }
    this.#onChange();
  }
}
