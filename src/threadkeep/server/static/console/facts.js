/** A conversation's facts as they stand, for an operator to correct. */

import { h, setText, sync } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { button, iconButton } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";

export class Facts {
  #list = h("div.item");
  #problem = h("p.problem", { role: "alert", hidden: true });
  #none = h("span", {}, "None");
  element = h("section.part", {}, h("h3", {}, "Facts", this.#none), this.#list, this.#problem);

  #path;
  #facts = {};
  #editing = null;

  constructor(conversationPath) {
    this.#path = `${conversationPath}/facts`;
  }

  show(facts) {
    this.#facts = facts;
    const rows = Object.entries(facts).map(([name, fact]) =>
      name === this.#editing
        ? [name, () => this.#editor(name, fact)]
        : [JSON.stringify([name, fact]), () => this.#row(name, fact)],
    );
    sync(this.#list, rows);
    this.#none.hidden = rows.length > 0;
    this.#list.hidden = !rows.length;
  }

  #row(name, { value, also, history }) {
    const earlier = history.length > 0 && h("small", {}, `was ${history.at(-1).value}`);
    return h(
      "div.fact",
      {},
      h("span.muted", {}, words(name)),
      h("span.value", { dir: "auto" }, h("strong", {}, [value, ...also].join(", ")), earlier),
      iconButton("edit", `Correct ${words(name)}`, () => this.#edit(name)),
    );
  }

  #editor(name, { value }) {
    const input = h("input.field", { value, required: true });
    return h(
      "form.fact-editor",
      { onsubmit: (event) => (event.preventDefault(), this.#save("PUT", name, { value: input.value })) },
      h("label.labelled", {}, words(name), input),
      h("button.button.primary.small", {}, "Save"),
      button("small", "Cancel", () => this.#edit(null)),
      button("quiet.danger.small", "Forget", () => this.#save("DELETE", name)),
    );
  }

  #edit(name) {
    const at = Object.keys(this.#facts).indexOf(name ?? this.#editing);
    this.#editing = name;
    this.#problem.hidden = true;
    this.show(this.#facts);
    this.#list.children[at]?.querySelector("input, button").focus();
  }

  async #save(method, name, body) {
    try {
      this.#facts = (await ownerApi.call(method, `${this.#path}/${encodeURIComponent(name)}`, body)).facts;
      this.#edit(null);
    } catch (error) {
      this.#problem.hidden = false;
      setText(this.#problem, error.message);
    }
  }
}
