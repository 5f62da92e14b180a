/** The box that a message is written in. */

import { h, setText } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";

/** Safari ends a composition before its Enter arrives, and marks that Enter only by this code. */
const IME_KEY_CODE = 229;

export class Composer {
  #input;
  #problem = h("p.problem", { role: "alert" });
  #limit;
  #onSend;

  /** If `onSend` rejects, the text comes back with the reason. */
  constructor({ label, limit, onSend }) {
    this.#limit = limit;
    this.#onSend = onSend;
    this.#input = h("textarea", {
      rows: 1,
      dir: "auto",
      enterkeyhint: "send",
      "aria-label": label,
      placeholder: `${label}…`,
      oninput: () => this.#changed(),
      onkeydown: (event) => this.#pressed(event),
    });
    const send = h("button.send", { "aria-label": "Send", title: "Send" }, icon("send"));
    const form = h("form.composer", { onsubmit: (event) => this.#submit(event) }, this.#input, send);
    this.element = h("div", {}, this.#problem, form);
  }

  /** Not on a touch screen, where the keyboard would cover what there is to read. */
  focus() {
    if (matchMedia("(pointer: coarse)").matches) this.#input.form.querySelector(".send").focus({ preventScroll: true });
    else this.#input.focus();
  }

  restore(text) {
    this.#input.value = [text, this.#input.value].filter(Boolean).join("\n");
    this.#changed();
    this.#input.focus();
  }

  complain(message) {
    setText(this.#problem, message);
  }

  #pressed(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.keyCode !== IME_KEY_CODE)
      this.#submit(event);
  }

  async #submit(event) {
    event.preventDefault();
    const text = this.#input.value.trim();
    if (!text) return;
    if ([...text].length > this.#limit)
      return this.complain(`A message can be at most ${count(this.#limit)} characters.`);
    this.#input.value = "";
    this.#changed();
    this.#input.focus();
    try {
      await this.#onSend(text);
    } catch (error) {
      this.restore(text);
      this.complain(error.message);
    }
  }

  #changed() {
    this.complain("");
    this.#input.style.height = "";
    if (this.#input.value) this.#input.style.height = `${this.#input.scrollHeight}px`;
  }
}
