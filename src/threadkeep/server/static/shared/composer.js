/** The box that a message is written in. */

import { h, setText } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { say } from "./text.js";
import { Tray } from "./tray.js";

/** Safari ends a composition before its Enter arrives, and marks that Enter only by this code. */
const IME_KEY_CODE = 229;

export class Composer {
  /** Undefined if it takes no files. */
  tray;

  #input;
  #problem = h("p.problem", { role: "alert" });
  #limit;
  #onSend;
  #onInput;
  #isWaiting = false;

  /**
   * `onSend` gets the text and the attachments. If it rejects, they come back with the reason. `onInput` gets the text
   * whenever it changes. With the bot's `profile` and `files`, as a `Tray` takes them, files can be attached.
   */
  constructor({ label, limit, onSend, onInput, profile, files }) {
    if (files) this.tray = new Tray(profile, files, { onProblem: (why) => this.complain(why), onBlur: () => this.focus() });
    this.#limit = limit;
    this.#onSend = onSend;
    this.#onInput = onInput;
    this.#input = h("textarea", {
      rows: 1,
      dir: "auto",
      enterkeyhint: "send",
      "aria-label": label,
      placeholder: `${label}…`,
      oninput: () => this.#changed(),
      onkeydown: (event) => this.#pressed(event),
    });
    const send = h("button.send", { "aria-label": say.send, title: say.send }, icon("send"));
    const form = h("form.composer", { onsubmit: (event) => this.#submit(event) }, this.tray?.buttons, this.#input, send);
    this.element = h("div", {}, this.#problem, this.tray?.element, form);
    new ResizeObserver(() => requestAnimationFrame(() => this.#fit())).observe(form); // It may be filled while hidden.
  }

  get text() {
    return this.#input.value;
  }

  set text(text) {
    this.#input.value = text;
    this.#changed();
  }

  /** Not on a touch screen, where the keyboard would cover what there is to read. */
  focus() {
    if (matchMedia("(pointer: coarse)").matches) this.#input.form.querySelector(".send").focus({ preventScroll: true });
    else this.#input.focus();
  }

  restore(text, attachments = []) {
    this.tray?.restore(attachments);
    if (!text) return;
    this.text = [text, this.text].filter(Boolean).join("\n");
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
    if (this.#isWaiting) return;
    if ([...this.text.trim()].length > this.#limit) return this.complain(say.tooLong(count(this.#limit)));
    const attachments = this.tray?.isEmpty === false ? await this.#uploaded() : [];
    const text = this.text.trim();
    if (!attachments || !(text || attachments.length)) return;
    this.text = "";
    this.#input.focus();
    try {
      await this.#onSend(text, attachments);
    } catch (error) {
      this.restore(text, attachments);
      this.complain(error.message);
    }
  }

  async #uploaded() {
    this.#isWaiting = true;
    this.#input.form.classList.add("waiting");
    const attachments = await this.tray.take();
    this.#input.form.classList.remove("waiting");
    this.#isWaiting = false;
    return attachments;
  }

  #changed() {
    this.complain("");
    this.#fit();
    this.#onInput?.(this.text);
  }

  #fit() {
    this.#input.style.height = "";
    if (this.#input.value) this.#input.style.height = `${this.#input.scrollHeight}px`;
  }
}
