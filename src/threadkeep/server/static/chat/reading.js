/** How far the user has seen a conversation. The server is told, for their other devices and to spare them an email. */

/** An answer says as much as a report, so in brisk talk with the bot this wait saves a write. */
const REPORT_MS = 2000;

export class Reading {
  #api;
  #feed;
  #seen;
  #shown = 0;
  #reported = 0;
  #timer;

  /** `seen` is stored, since the server hears late: other tabs and the next page must not count those as unread. */
  constructor(api, feed, seen) {
    this.#seen = seen;
    this.#api = api;
    this.#feed = feed;
  }

  get unread() {
    const through = Math.max(this.#seen.get(), this.#knownToServer);
    return this.#feed.state ? this.#feed.ordered.filter(({ id }) => id > through).length : 0;
  }

  /** The end of the transcript is before the user's eyes. */
  see() {
    const fresh = this.#feed.ordered.filter(({ id }) => id > this.#shown);
    if (!this.#feed.state || !fresh.length) return;
    this.#shown = fresh.at(-1).id;
    this.#seen.set(Math.max(this.#shown, this.#seen.get()));
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.report(), fresh.some(({ role }) => role === "operator") ? 0 : REPORT_MS);
  }

  report() {
    clearTimeout(this.#timer);
    const awaitsEmail = this.#feed.state?.address && this.#feed.state.handoff;
    if (this.#shown <= (awaitsEmail ? this.#reported : Math.max(this.#reported, this.#knownToServer))) return;
    this.#reported = this.#shown;
    this.#api
      .call("POST", `${this.#feed.path}/seen`, { message_id: this.#shown }, { keepalive: true })
      .catch(() => (this.#shown = this.#reported = 0));
  }

  get #knownToServer() {
    const { state, ordered } = this.#feed;
    return Math.max(state ? state.last_id - state.unread : 0, ordered.findLast(({ role }) => role === "user")?.id ?? 0);
  }
}
