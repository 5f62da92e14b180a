/** Who is chatting in this tab. Only the server can say, so it is asked whenever that may have changed. */

import { anonymous, Api, backoff, sleep } from "../shared/api.js";
import { forgetStored, moveStored, stored } from "../shared/storage.js";
import { ACCOUNTS, Identity, scopeOf, VISITOR } from "./identity.js";

const guestToken = stored("token");
/** The account that the site last showed to any tab. A tab whose token names another is out of date. */
const signedIn = stored("signed in");
/** The account whose drafts and unsent messages the browser keeps, in case it signs in again. */
const lastAccount = stored("last account");

export class Session {
  /** Null while it is not known who is there. */
  #identity = null;
  #siteToken = null;
  /** Whether the site has just said who is signed in, which then holds for the other tabs too. */
  #fresh = false;
  /** Raised by whatever makes an answer that is on its way worthless. */
  #round = 0;
  #profile;
  #onSwitch;
  #asking = Promise.resolve();
  #queued;
  #admitting;

  /** `onSwitch` gets each new identity, and null as soon as the last one may no longer be shown. */
  constructor(profile, onSwitch) {
    this.#profile = profile;
    this.#onSwitch = onSwitch;
    const recheck = () => this.#identity && !document.hidden && this.check().catch(() => {});
    for (const event of ["focus", "online"]) addEventListener(event, recheck);
    document.addEventListener("visibilitychange", recheck);
    signedIn.watch(() => {
      if (this.#identity?.account && this.#siteToken && signedIn.get() !== this.#identity.account) this.#switchTo(null);
      this.#settle();
    });
    addEventListener("pagehide", () => this.#switchTo(null)); // Back may bring this page to someone else.
    addEventListener("pageshow", (event) => event.persisted && this.#settle());
  }

  get token() {
    return this.#siteToken ?? guestToken.get();
  }

  get usesCookies() {
    return this.#profile.host_sign_in;
  }

  /** `token` is the site's for its customer, or null. One that is not `fresh` may come from a cached page. */
  identify(token, { fresh = true } = {}) {
    if (subjectOf(token) !== subjectOf(this.#siteToken)) this.#switchTo(null);
    this.#siteToken = token;
    this.#fresh = fresh;
    return this.#settle();
  }

  /** Leave nothing of anyone in this browser. */
  signOut() {
    this.#switchTo(null);
    for (const scope of [ACCOUNTS, VISITOR]) forgetStored(scope);
    for (const value of [guestToken, lastAccount]) value.set(null);
    signedIn.set(false); // Other tabs hear only of a change, and a guest's have seen null so far.
    return this.identify(null);
  }

  /** Ask the server again. Callers share a request, but never one that began before they asked. */
  check() {
    return (this.#queued ??= this.#asking.then(() => {
      this.#queued = null;
      const answer = this.#ask();
      this.#asking = answer.catch(() => {});
      return answer;
    }));
  }

  /** Make a visitor a guest, unless they turn out to be signed in or have to be. */
  admit() {
    return (this.#admitting ??= this.#becomeGuest().finally(() => (this.#admitting = null)));
  }

  async #becomeGuest() {
    await this.check();
    if (!this.#identity || this.#identity.user || this.#identity.mustSignIn) return;
    const { token } = await anonymous.call("POST", "v1/tokens");
    guestToken.set(guestToken.get() ?? token); // Another tab may have been quicker.
    forgetStored(ACCOUNTS);
    lastAccount.set(null);
    await this.check();
  }

  async #settle() {
    const round = ++this.#round;
    for (let failures = 0; round === this.#round; failures++) {
      try {
        return await this.check();
      } catch {
        await sleep(backoff(failures));
      }
    }
  }

  async #ask() {
    const [round, token] = [this.#round, this.token];
    const api = new Api({ token: () => token });
    const me = token || this.usesCookies ? await api.call("GET", "v1/me").catch(nobodyIfRefused) : null;
    if (round !== this.#round) return;
    const account = me && !me.guest ? me.user : null;
    if (this.#fresh) signedIn.set(account);
    const outdated = Boolean(account && this.#siteToken && signedIn.get() !== account);
    if (account && !outdated) await this.#moveIn(api, account);
    if (round !== this.#round) return;
    if (!me && token && token === guestToken.get()) {
      this.#switchTo(null);
      guestToken.set(null);
      forgetStored(VISITOR);
    }
    if (outdated) this.#show(null, null, "ended");
    else this.#show(me?.user ?? null, account, me ? null : this.#whySignIn());
    this.#fresh = false;
  }

  /** What was said or written before signing in becomes the account's, unless it may be another account's. */
  async #moveIn(api, account) {
    const guest_token = guestToken.get();
    if (guest_token) await api.call("POST", "v1/me/merge", { guest_token });
    if (account === this.#identity?.account && !guest_token) return;
    this.#switchTo(null);
    guestToken.set(null);
    if ((lastAccount.get() ?? account) !== account) for (const scope of [ACCOUNTS, VISITOR]) forgetStored(scope);
    moveStored(VISITOR, scopeOf(account));
    lastAccount.set(account);
  }

  #whySignIn() {
    if (this.#siteToken) return "expired";
    if (!this.#fresh && (this.#identity?.account || this.#identity?.notice === "ended")) return "ended";
    if (!this.#profile.guests) return "required";
    return this.usesCookies && lastAccount.get() ? "earlier" : null;
  }

  #show(user, account, notice) {
    const known = this.#identity;
    if (known && (known.user === user || !(known.user || account))) Object.assign(known, { user, notice }).onChange();
    else this.#switchTo(Object.assign(new Identity(this, account), { user, notice }));
  }

  #switchTo(identity) {
    if (identity === this.#identity) return;
    const before = this.#identity;
    this.#identity = identity;
    if (before) before.gone = true;
    this.#onSwitch(identity);
  }
}

function nobodyIfRefused(error) {
  if (error.code !== "unauthorized") throw error;
  return null;
}

/** Unchecked, and so good only for hiding a chat sooner than the server could say. */
function subjectOf(token) {
  try {
    return token && JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub;
  } catch {
    return token;
  }
}
