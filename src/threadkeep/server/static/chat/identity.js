/** One person's use of the chat. All that a chat sends or keeps goes through it, and stops once they have gone. */

import { ApiError } from "../shared/api.js";
import { stored } from "../shared/storage.js";
import { say } from "../shared/text.js";

/** What the browser keeps is filed under an account, or under the one visitor who has not signed in. */
export const [ACCOUNTS, VISITOR] = ["user ", "visitor "];
export const scopeOf = (account) => (account ? `${ACCOUNTS}${encodeURIComponent(account)} ` : VISITOR);

export class Identity {
  /** The server's name for them. A visitor has none until they first write. */
  user = null;
  /** The same, if they are signed in. */
  account;
  /** Why they should sign in, if they should: the end of a `signIn_` key of `say`. */
  notice = null;
  gone = false;
  onChange = () => {};

  #session;

  constructor(session, account) {
    this.#session = session;
    this.account = account;
  }

  /** Nobody becomes a guest unawares after being signed in. */
  get mustSignIn() {
    return Boolean(this.notice) && this.notice !== "earlier";
  }

  stored(name) {
    const value = stored(scopeOf(this.account) + name);
    return { get: () => (this.gone ? null : value.get()), set: (next) => this.gone || value.set(next) };
  }

  continueAsGuest() {
    this.#session.identify(null);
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
