/** One person's use of the chat. All that a chat sends or keeps goes through it, and stops once they have gone. */

import { ApiError } from "../shared/api.js";
import { stored, watchStored } from "../shared/storage.js";
import { say } from "../shared/text.js";

export class Identity {
  /** The server's name for them. A visitor has none until they first write. */
  user = null;
  /** The same, if they are signed in. */
  account;
  /** Why they should sign in, if they should: the end of a `signIn_` key of `say`. */
  notice = null;
  /** `{ at }` while a signed-in user has yet to say whether what a visitor left here is theirs. */
  unclaimed = null;
  /** Where the browser keeps what they write. */
  scope;
  gone = false;
  onChange = () => {};

  #session;

  constructor(session, account, scope) {
    this.#session = session;
    this.scope = scope;
    this.account = account;
  }

  /** Nobody becomes a guest unawares after being signed in. */
  get mustSignIn() {
    return Boolean(this.notice) && this.notice !== "earlier";
  }

  stored(name) {
    const value = stored(this.scope + name);
    return { get: () => (this.gone ? null : value.get()), set: (next) => this.gone || value.set(next) };
  }

  /** Hear of other tabs' changes to the values whose names begin with `start`. */
  watch(start, onChange, signal) {
    watchStored(this.scope + start, onChange, signal);
  }

  continueAsGuest() {
    this.#session.continueAsGuest();
  }

  claim(isTheirs) {
    return this.#session.claim(isTheirs);
  }

  // The rest is what `Api` asks of an identity.

  async token() {
    if (!this.user && !this.gone) await this.#session.admit();
    this.#stillHere();
    return this.#session.token;
  }

  get headers() {
    return { "Threadkeep-Expected-User": encodeURIComponent(this.user) };
  }

  async refused() {
    await this.#session.check();
    this.#stillHere();
  }

  /** A stream outlives the cookie that opened it, and only a new request shows whose cookie the browser has now. */
  async confirm() {
    if (this.#session.usesCookies) await this.#session.check();
    this.#stillHere();
  }

  #stillHere() {
    if (this.gone || !this.user)
      throw new ApiError({ code: "unauthorized", message: say[`signIn_${this.notice ?? "ended"}`], retryable: true });
  }
}
