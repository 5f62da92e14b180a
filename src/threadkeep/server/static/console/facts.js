/** A conversation's facts as they stand, for an operator to correct, add to or forget. */

import { h, setText, sync } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { button, iconButton } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { dialog, field, valuesOf } from "./forms.js";
import { me } from "./me.js";

const valuesIn = ({ value, also }) => [value, ...also];
const isRemembered = (name) => Object.hasOwn(me.facts, name) && me.facts[name].remember;

export class Facts {
  #list = h("div.item");
  #problem = h("p.problem", { role: "alert", hidden: true });
  #add = button("link", "Add a fact", () => this.#askForNew());
  element = h("section.part", {}, h("h3", {}, "Facts", this.#add), this.#list, this.#problem);

  #path;
  #facts = {};
  /** The name of the fact that is being edited, and the values that it had when that began. */
  #editing = null;

  constructor(conversationPath) {
    this.#path = `${conversationPath}/facts`;
  }

  show(facts) {
    this.#facts = facts;
    const rows = Object.entries(facts).map(([name, fact]) =>
      name === this.#editing?.name
        ? [name, () => this.#editor(name, this.#editing.seen)]
        : [JSON.stringify([name, fact]), () => this.#row(name, fact)],
    );
    sync(this.#list, rows);
    this.#list.hidden = !rows.length;
  }

  #row(name, fact) {
    const note = fact.signed_in ? "from their sign-in" : fact.history.length > 0 && `was ${fact.history.at(-1).value}`;
    return h(
      "div.fact",
      {},
      h("span.muted", {}, words(name)),
      h("span.value", { dir: "auto" }, h("strong", {}, valuesIn(fact).join(", ")), note && h("small", {}, note)),
      !fact.signed_in && iconButton("edit", `Correct ${words(name)}`, () => this.#edit(name)),
    );
  }

  #editor(name, values) {
    const label = (at) => (at ? `${words(name)}, value ${at + 1}` : words(name));
    return h(
      "form.fact-editor",
      { onsubmit: (event) => (event.preventDefault(), this.#correct(name, Object.values(valuesOf(event.target)))) },
      values.map((value, at) => field(label(at), { name: `value ${at}`, value, required: values.length === 1 })),
      isRemembered(name) && h("small", {}, "This also corrects it in the customer’s other conversations."),
      h("button.button.primary.small", {}, "Save"),
      button("small", "Cancel", () => this.#edit(null)),
      button("quiet.danger.small", "Forget", () => this.#askToForget(name)),
    );
  }

  #edit(name) {
    const at = Object.keys(this.#facts).indexOf(name ?? this.#editing?.name);
    this.#editing = name && { name, seen: valuesIn(this.#facts[name]) };
    this.#problem.hidden = true;
    this.show(this.#facts);
    (this.#list.children[at]?.querySelector("input, button") ?? this.#add).focus();
  }

  async #correct(name, typed) {
    const values = typed.filter((value) => value.trim());
    if (!values.length) return this.#askToForget(name);
    try {
      await this.#put(name, values, this.#editing.seen);
    } catch (error) {
      this.#problem.hidden = false;
      setText(this.#problem, error.message);
      // They have now been told of the colleague's value, so to save again is to replace that.
      if (error.code === "conflict" && this.#facts[name]) this.#editing.seen = valuesIn(this.#facts[name]);
    }
  }

  #put(name, [value, ...also], expect) {
    return this.#send("PUT", encodeURIComponent(name), { value, also, expect, operator: me.signature });
  }

  async #send(method, path, body) {
    this.#facts = (await ownerApi.call(method, `${this.#path}/${path}`, body)).facts;
    this.#edit(null);
  }

  #askForNew() {
    const unset = Object.keys(me.facts).filter((name) => !Object.hasOwn(this.#facts, name));
    const named = (typed) => typed.trim().toLowerCase().replace(/[\s/]+/g, "_");
    dialog({
      title: "Add a fact",
      text: "The bot is told it from its next reply on, and the customer can ask for it. For the team alone, write a note.",
      content: [
        field("Fact", { name: "name", required: true, list: "facts", autocomplete: "off" }),
        h("datalist", { id: "facts" }, unset.map((name) => h("option", { value: words(name) }))),
        field("Value", { name: "value", required: true }),
      ],
      action: "Add",
      act: ({ name, value }) => {
        const declared = Object.keys(me.facts).find((it) => [words(it), me.facts[it].label].map(named).includes(named(name)));
        return this.#put(declared ?? named(name), [value], []);
      },
    });
  }

  #askToForget(name) {
    const seen = new URLSearchParams([["operator", me.signature], ...this.#editing.seen.map((it) => ["expect", it])]);
    const where = isRemembered(name) ? "this and all of the customer’s other conversations" : "this conversation";
    dialog({
      title: `Forget “${words(name)}”?`,
      text:
        `Its value and its earlier values go from ${where}, and from the inspections of past replies. If replies are ` +
        "emailed to it, that stops. Messages that mention it stay. This cannot be undone.",
      action: "Forget it",
      danger: true,
      act: () => this.#send("DELETE", `${encodeURIComponent(name)}?${seen}`),
    });
  }
}
