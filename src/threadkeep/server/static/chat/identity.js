/** Who is chatting. `scope` keeps what the browser stores for one user from the next. */

import { anonymous, ApiError } from "../shared/api.js";
import { stored } from "../shared/storage.js";

/** An anonymous visitor, whose token is fetched when it is first needed. */
export class Visitor {
  scope = "visitor";
  #token = stored("token");
  #asking;
  #refusal;

  async token() {
    if (this.#token.get() || this.#refusal) return this.#token.get();
    this.#asking ??= this.#ask().finally(() => (this.#asking = null));
    return this.#asking;
  }

  refused(token) {
    if (!token && this.#refusal) throw this.#refusal;
    if (token === this.#token.get()) this.#token.set(null);
  }

  async #ask() {
    try {
      const { token } = await anonymous.call("POST", "v1/tokens");
      this.#token.set(this.#token.get() ?? token); // Another tab may have been quicker.
    } catch (error) {
      if (error.code !== "forbidden") throw error;
      this.#refusal = error; // Guests are off, but the host app's cookie may still sign the user in.
    }
    return this.#token.get();
  }
}

/** A customer whom the shop has signed in. `token` gives the shop's current token for them. */
export class Customer {
  constructor(token) {
    this.token = token;
    this.scope = `user ${subjectOf(token())}`;
  }

  refused() {
    const message = "Your sign-in has expired. Please reload the page.";
    throw new ApiError({ code: "unauthorized", message, retryable: true });
  }
}

/** A shop may mint a new token for every page, so the user is told by its claim. Only the server trusts it. */
function subjectOf(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub;
  } catch {
    return "";
  }
}
