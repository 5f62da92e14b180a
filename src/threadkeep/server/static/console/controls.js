/** Take over, Hand back and Resolve. Each keeps its place, so that nothing slips under a pointer that is pressing. */

import { fill, h, setText } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { statusTag } from "./entries.js";
import { dialog } from "./forms.js";
import { me } from "./me.js";

/** What every action tells the server that it saw. */
export const expected = ({ status, handoff }) => ({ status, operator: status === "human" ? handoff.operator : null });

export class Controls {
  #tag = h("span.state");
  #take = button("primary.small.take", "Take over", () => this.#takeOver());
  #handBack = button("small", "Hand back", () => this.#set("bot"));
  #resolve = button("small", "Resolve", () => this.#set("resolved"));
  element = h("div.controls", { hidden: true }, this.#tag, this.#take, this.#handBack, this.#resolve);

  #path;
  #state;
  #busy = false;
  #onOutcome;

  /** `onOutcome` gets the reason why an action failed, or an empty one. */
  constructor(path, onOutcome) {
    this.#path = path;
    this.#onOutcome = onOutcome;
  }

  show(state) {
    this.#state = state;
    const { status, operator } = expected(state);
    const colleagues = Boolean(operator) && operator !== me.name;
    fill(this.#tag, statusTag(state));
    setText(this.#take, colleagues ? "Take over…" : "Take over");
    this.#take.classList.toggle("primary", !colleagues);
    this.#take.disabled = status === "human" && !colleagues;
    this.#handBack.disabled = colleagues || !state.handoff;
    this.#resolve.disabled = colleagues || status === "resolved";
    this.element.hidden = false;
  }

  #takeOver() {
    const expect = expected(this.#state);
    if (!expect.operator) return this.#set("human");
    dialog({
      title: `Take it from ${expect.operator}?`,
      text: `${expect.operator} has this conversation, and may be writing a reply. They will be told that you took it.`,
      action: "Take it over",
      act: () => void this.#set("human", expect),
    });
  }

  async #set(status, expect = expected(this.#state)) {
    if (this.#busy) return;
    this.#busy = true;
    try {
      const operator = status === "human" ? me.requireName() : me.signature;
      await ownerApi.call("POST", `${this.#path}/status`, { status, operator, expect });
      this.#onOutcome("");
    } catch (error) {
      this.#onOutcome(error.message);
    }
    this.#busy = false;
  }
}
