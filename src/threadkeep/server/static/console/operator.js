/** The name that customers see, and that a conversation is taken over under. */

import { h } from "../shared/dom.js";
import { stored } from "../shared/storage.js";

export class Operator {
  #stored = stored("operator");
  #input = h("input.field", {
    value: this.#stored.get(),
    maxlength: 60,
    autocomplete: "given-name",
    oninput: () => this.#stored.set(this.#input.value.trim()),
  });
  element = h("label.operator", {}, "Your name", this.#input);

  /** Throws, and points at the field, if it is empty. */
  name() {
    const name = this.#input.value.trim();
    if (name) return name;
    setTimeout(() => this.#input.focus()); // After the composer has taken its text back, and the focus with it.
    throw new Error("First enter your name, at the top. The customer will see it.");
  }
}
