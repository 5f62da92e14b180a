/** Who is at the console. Someone who signed in with the owner's key has no account, and types their name. */

import { h } from "../shared/dom.js";
import { ownerApi } from "../shared/owner.js";
import { stored } from "../shared/storage.js";

const typed = stored("operator");
const input = h("input.field", {
  value: typed.get(),
  maxlength: 60,
  placeholder: "Your name",
  autocomplete: "given-name",
  oninput: () => typed.set(input.value.trim()),
});

export const me = {
  account: null,
  isOwner: false,
  /** Whether they may change the guidance. */
  mayEdit: false,
  /** The facts that the bot declares. */
  facts: {},
  nameField: h("label.operator", {}, "Your name", input),

  async load() {
    const { name, role, facts } = await ownerApi.call("GET", "v1/session");
    Object.assign(this, { account: name, isOwner: role === "owner", mayEdit: role !== "operator", facts });
  },

  /** Empty if it has yet to be typed. */
  get name() {
    return this.account ?? input.value.trim();
  },

  /** What the log calls them. */
  get signature() {
    return this.name || "The owner";
  },

  /** The name that customers see. Throws, and points at the field, if it is empty. */
  requireName() {
    if (this.name) return this.name;
    setTimeout(() => input.focus()); // After the composer has taken its text back, and the focus with it.
    throw new Error("First enter your name, at the top. The customer will see it.");
  },
};
