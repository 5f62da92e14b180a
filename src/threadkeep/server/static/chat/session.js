/** Who is chatting in this tab. Only the server can say, so it is asked whenever that may have changed. */

import { anonymous, Api, backoff, sleep } from "../shared/api.js";
import { forgetStored, stored, watchStored } from "../shared/storage.js";
import * as guest from "./guest.js";
import { Identity } from "./identity.js";
import { ACCOUNTS, handOver, lapsedScopeOf, resume, scopeOf, VISITOR } from "./kept.js";

/** The account that the site last showed to any tab. A tab whose token names another is out of date. */
const signedIn = stored("signed in");
/** The account whose drafts and unsent messages the browser keeps, in case it signs in again. */
const lastAccount = stored("last account");
/** Set by "Continue as a guest". Until someone signs in, a token that the server refuses then counts as none. */
const choseGuest = stored("chose guest");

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
    watchStored("token", recheck);
    watchStored("signed in", () => {
      if (this.#identity?.account && this.#siteToken && signedIn.get() !== this.#identity.account) this.#switchTo(null);
      this.#settle();
    });
    addEventListener("pagehide", () => this.#switchTo(null)); // Back may bring this page to someone else.
    addEventListener("pageshow", (event) => event.persisted && this.#settle());
  }

  get token() {
    return this.#siteToken ?? guest.token.get();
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
    forgetStored(ACCOUNTS);
    guest.forget();
    for (const value of [lastAccount, choseGuest]) value.set(null);
    signedIn.set(false); // Other tabs hear only of a change, and a guest's have seen null so far.
    return this.identify(null);
  }

  continueAsGuest() {
    const { scope } = this.#identity;
    this.#switchTo(null);
    if (scope !== VISITOR) handOver(scope, VISITOR);
    choseGuest.set(true);
    return this.identify(null);
  }

  /** The signed-in user says whether what a visitor left here is theirs. If not, this browser forgets it. */
  claim(isTheirs) {
    if (isTheirs) guest.claimedBy.set(this.#identity.account);
    else guest.forget();
    return this.check();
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
    guest.token.set(guest.token.get() ?? token); // Another tab may have been quicker.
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
    if (!me && this.#siteToken && choseGuest.get()) {
      this.#siteToken = null;
      return this.#ask();
    }
    const account = me && !me.guest ? me.user : null;
    if (this.#fresh) signedIn.set(account);
    const outdated = Boolean(account && this.#siteToken && signedIn.get() !== account);
    const unclaimed = account && !outdated ? await this.#moveIn(token, account) : null;
    if (round !== this.#round) return;
    if (!me && token && token === guest.token.get()) {
      this.#switchTo(null);
      guest.startOver();
    }
    if (outdated) this.#show({ notice: "ended" });
    else if (account) this.#show({ user: account, account, unclaimed });
    else if (me && !this.#justEnded) this.#show({ user: me.user });
    else this.#show({ notice: this.#whySignIn() });
    this.#fresh = false;
  }

  /** Make the browser ready for an account. Gives what a visitor has left, if the account has yet to be asked about it. */
  async #moveIn(token, account) {
    const api = new Api({ token: () => token, headers: { "Threadkeep-Expected-User": encodeURIComponent(account) } });
    if (guest.claimedBy.get() === account) {
      await guest.moveConversations(api);
      this.#switchTo(null);
      guest.moveWriting(account);
    }
    if (account === this.#identity?.account) return guest.isThere() ? this.#identity.unclaimed : null;
    this.#switchTo(null);
    forgetStored(ACCOUNTS, scopeOf(account));
    resume(account);
    lastAccount.set(account);
    choseGuest.set(null);
    return guest.find(api);
  }

  /** Whether a sign-in has ended under this page, rather than the page having been loaded without one. */
  get #justEnded() {
    return !this.#fresh && Boolean(this.#identity?.account || this.#identity?.notice === "ended");
  }

  #whySignIn() {
    if (this.#siteToken) return "expired";
    if (this.#justEnded) return "ended";
    if (!this.#profile.guests) return "required";
    return this.usesCookies && lastAccount.get() ? "earlier" : null;
  }

  #show({ user = null, account = null, notice = null, unclaimed = null }) {
    const known = this.#identity;
    const scope = account ? scopeOf(account) : this.#scopeWithoutAccount(notice);
    const same = known?.scope === scope && (!known.user || known.user === user);
    if (same) Object.assign(known, { user, notice, unclaimed }).onChange();
    else this.#switchTo(Object.assign(new Identity(this, account, scope), { user, notice, unclaimed }));
  }

  #scopeWithoutAccount(notice) {
    const lapsed = ["expired", "ended"].includes(notice) && (subjectOf(this.#siteToken) ?? lastAccount.get());
    return lapsed ? lapsedScopeOf(lapsed) : VISITOR;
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

/** Unchecked, and so good only for keeping one person's chat from another before the server has said who is there. */
function subjectOf(token) {
  try {
    return token && JSON.parse(atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))).sub;
  } catch {
    return null;
  }
}
