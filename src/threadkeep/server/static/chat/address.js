/** Where the customer wants the replies that they miss to be emailed. Only they set it. */

import { h, setText, sync } from "../shared/dom.js";
import { button, icon } from "../shared/icons.js";
import { say } from "../shared/text.js";
import { pageAddress } from "./link.js";
import { expectsWord } from "./rows.js";

export class Address {
  element = h("div");

  #state;
  #editing = false;
  #act;
  #onDone;

  /** `act` calls a route of the conversation. `onDone` takes the focus when the form closes. */
  constructor({ act, onDone }) {
    this.#act = act;
    this.#onDone = onDone;
  }

  show(state) {
    if (state?.id !== this.#state?.id) this.#editing = false;
    this.#state = state;
    sync(this.element, [(state?.address || expectsWord(state)) && this.#content(state)]);
  }

  #content({ address, undelivered }) {
    if (this.#editing) return ["form", () => this.#form(address)];
    const edit = () => this.#setEditing(true);
    if (!address) return ["offer", () => h("div.address", {}, icon("mail"), button("link", say.emailMe, edit))];
    const refused = undelivered.some(({ channel, cause }) => channel === "customer_mail" && cause === "address_refused");
    const text = refused ? say.addressRefused(address) : say.emailsGoTo(address);
    const problem = h("p.problem", { role: "alert" });
    const withdraw = () => this.#submit(problem, "DELETE");
    const buttons = h("span.unbroken", {}, button("link", say.change, edit), button("link", say.stopEmails, withdraw));
    const line = [icon(refused ? "alert" : "mail"), h("p", {}, h("span", {}, text), buttons), problem];
    return [text, () => h(refused ? "div.address.refused" : "div.address", {}, line)];
  }

  #form(address) {
    const problem = h("p.problem", { role: "alert" });
    const label = { "aria-label": say.emailAddress, placeholder: say.emailAddress };
    const input = h("input", { type: "email", autocomplete: "email", required: true, value: address, ...label });
    const onsubmit = (event) => {
      event.preventDefault();
      this.#submit(problem, "PUT", { address: input.value, page: pageAddress() });
    };
    const cancel = button("quiet.small", say.cancel, () => this.#setEditing(false));
    return h("form.address", { onsubmit }, input, h("button.button.primary.small", {}, say.save), cancel, problem);
  }

  async #submit(problem, method, body) {
    try {
      this.#state = await this.#act(method, "address", body);
      this.#setEditing(false);
    } catch (error) {
      setText(problem, error.message);
    }
  }

  #setEditing(editing) {
    this.#editing = editing;
    this.show(this.#state);
    if (editing) this.element.querySelector("input").focus();
    else this.#onDone();
  }
}
