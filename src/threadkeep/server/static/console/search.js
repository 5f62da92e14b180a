/** Finding past conversations. */

import { h, setText } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { showEntries, STATUSES } from "./entries.js";

export class Search {
  #list = h("ul.entries");
  #note = h("p.empty", { role: "status" });
  #more = button("small.more", "Show more", () => this.#load(this.#next));
  #form = searchForm(() => this.#search());
  element = h("section", { "aria-label": "Search" }, this.#form, this.#list, this.#note, this.#more);

  #filters;
  #found = [];
  #next;
  #selected;

  select(id) {
    this.#selected = id;
    if (id) showEntries(this.#list, this.#found, id);
    else this.#search();
  }

  #search() {
    const typed = [...new FormData(this.#form)].map(([name, value]) => [name, value.trim()]);
    this.#filters = Object.fromEntries(typed.filter(([, value]) => value));
    this.#load();
  }

  async #load(after) {
    const filters = this.#filters;
    this.#more.hidden = true;
    try {
      const page = await ownerApi.call(
        "GET",
        `v1/conversations?${new URLSearchParams({ ...filters, ...(after && { after }) })}`,
      );
      if (filters !== this.#filters) return;
      this.#found = [...(after ? this.#found : []), ...page.conversations];
      this.#next = page.next;
      showEntries(this.#list, this.#found, this.#selected);
      setText(this.#note, this.#found.length ? "" : "No conversation matches.");
    } catch (error) {
      setText(this.#note, error.message);
    }
    this.#more.hidden = !this.#next;
  }
}

function searchForm(onSearch) {
  const field = (label, name, placeholder) =>
    h("label.labelled", {}, label, h("input.field", { name, placeholder, autocapitalize: "off" }));
  const options = Object.entries({ "": "Any", ...STATUSES }).map(([value, label]) => h("option", { value }, label));
  return h(
    "form.filters",
    { role: "search", onsubmit: (event) => (event.preventDefault(), onSearch()) },
    field("Fact", "fact", "Any value"),
    field("User", "user", "Exact id"),
    field("Intent", "intent", "Exact name"),
    h("label.labelled", {}, "Status", h("select.field", { name: "status", onchange: onSearch }, options)),
    h("button.button", {}, "Search"),
  );
}
