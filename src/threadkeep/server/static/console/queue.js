/** An operator's own conversations, then everyone who is waiting, longest wait first, the changes to approve, and their colleagues'. */

import { h, setText } from "../shared/dom.js";
import { count } from "../shared/format.js";
import { ownerApi } from "../shared/owner.js";
import { loadApprovals, showApprovals } from "./approvals.js";
import { showEntries } from "./entries.js";
import { query } from "./forms.js";
import { me } from "./me.js";

const POLL_MS = 3000;

export class Queue {
  #groups = ["Yours", "Waiting", "With colleagues", "Reply not delivered"].map((name) => h("div.group", {}, h("h2", {}, name), h("ul.entries")));
  #toApprove = h("div.group", { hidden: true }, h("h2", {}, "To approve"), h("ul.entries"));
  #note = h("p.empty", { role: "status" });
  #problem = h("p.problem", { role: "alert" });
  element = h("section", { "aria-label": "Queue" }, this.#problem, this.#groups.toSpliced(2, 0, this.#note, this.#toApprove));

  #queue = { waiting: [], held: [], undelivered: [], approvals: [] };
  #selected;
  #onLoad;
  #round = 0;
  #asking = false;

  constructor(onLoad) {
    this.#onLoad = onLoad;
    this.#groups[3].append(h("a.onward", { href: "#review" }, "Dismiss them in the review"));
    const clock = new Worker(new URL("clock.js", import.meta.url));
    clock.onmessage = () => this.#asking || this.refresh();
    clock.postMessage(POLL_MS);
    this.refresh();
  }

  select(id) {
    this.#selected = id;
    const { waiting, held, undelivered, approvals } = this.#queue;
    this.#toApprove.hidden = !approvals.length;
    showApprovals(this.#toApprove.lastChild, approvals, id);
    const isMine = ({ handoff }) => handoff.operator === me.name;
    [held.filter(isMine), waiting, held.filter((it) => !isMine(it)), undelivered].forEach((conversations, at) => {
      this.#groups[at].hidden = !conversations.length;
      showEntries(this.#groups[at].querySelector("ul"), conversations, id);
    });
  }

  /** Asking is also how the server knows that the operator is still here. */
  async refresh() {
    const round = ++this.#round;
    this.#asking = true;
    try {
      const [lists, approvals] = await Promise.all([ownerApi.call("GET", `v1/queue?${query({ operator: me.name })}`), loadApprovals()]);
      const queue = { ...lists, approvals };
      if (round !== this.#round) return;
      this.#queue = queue;
      this.select(this.#selected);
      this.#onLoad(queue);
      const more = queue.waiting_total - queue.waiting.length;
      setText(this.#note, more ? `${count(more)} more are waiting.` : queue.waiting_total || approvals.length ? "" : "Nobody is waiting.");
      setText(this.#problem, "");
    } catch (error) {
      setText(this.#problem, `The queue may be out of date. ${error.message}`);
    }
    if (round === this.#round) this.#asking = false;
  }
}
