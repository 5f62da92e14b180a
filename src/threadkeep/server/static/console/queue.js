/** Everyone who is waiting for a person, longest wait first, and then those who have one. */

import { h, setText } from "../shared/dom.js";
import { ownerApi } from "../shared/owner.js";
import { showEntries } from "./entries.js";

const POLL_MS = 3000;

export class Queue {
  #list = h("ul.entries");
  #note = h("p.empty", { role: "status" });
  #problem = h("p.problem", { role: "alert" });
  element = h("section", { "aria-label": "Queue" }, this.#problem, this.#list, this.#note);

  #conversations = [];
  #selected;
  #onCount;
  #timer;
  #round = 0;

  /** `onCount` is told how many are waiting. */
  constructor(onCount) {
    this.#onCount = onCount;
    this.refresh();
  }

  select(id) {
    this.#selected = id;
    showEntries(this.#list, this.#conversations, id);
  }

  async refresh() {
    const round = ++this.#round;
    clearTimeout(this.#timer);
    try {
      const [waiting, taken] = await Promise.all([every("waiting"), every("human")]);
      if (round !== this.#round) return;
      // One that is taken between the two requests is in both.
      this.#conversations = [...new Map([...waiting, ...taken].map((each) => [each.id, each])).values()];
      this.select(this.#selected);
      this.#onCount(waiting.length);
      setText(this.#note, waiting.length ? "" : "Nobody is waiting.");
      setText(this.#problem, "");
    } catch (error) {
      setText(this.#problem, `The queue may be out of date. ${error.message}`);
    }
    if (round === this.#round) this.#timer = setTimeout(() => this.refresh(), POLL_MS);
  }
}

async function every(status) {
  const found = [];
  let after;
  do {
    const page = await ownerApi.call(
      "GET",
      `v1/conversations?${new URLSearchParams({ status, ...(after && { after }) })}`,
    );
    found.push(...page.conversations);
    after = page.next;
  } while (after);
  return found.sort((a, b) => new Date(a.handoff.since) - new Date(b.handoff.since));
}
