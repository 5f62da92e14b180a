/** Finding past conversations. */

import { h, setText } from "../shared/dom.js";
import { button } from "../shared/icons.js";
import { ownerApi } from "../shared/owner.js";
import { showEntries, STATUSES } from "./entries.js";
import { choice, field, query, valuesOf } from "./forms.js";

export class Search {
  #list = h("ul.entries");
  #note = h("p.empty", { role: "status" });
  #more = button("small.more", "Show more", () => this.#load(this.#next));
  #form = searchForm(() => this.#search());
  element = h("section", { "aria-label": "Search" }, this.#form, this.#list, this.#note, this.#more);

  #filters;
  #found = [];
  #next;
  #queued = new Map();
  #selected;

  /** Unless `anew`, the results stay as they are, as when someone comes back from one of them. */
  select(id, anew) {
    this.#selected = id;
    showEntries(this.#list, this.#found, id);
    if (anew || !this.#filters) this.#search();
  }

  /** `state` is null for one that has been erased. */
  update(id, state) {
    this.#found = this.#found.flatMap((it) => (it.id !== id ? [it] : state ? [{ ...it, ...state }] : []));
    showEntries(this.#list, this.#found, this.#selected);
  }

  /** Keep the results in step with the queue. One that has left it is asked for again. */
  follow(queued) {
    const now = new Map(queued.map((it) => [it.id, it]));
    this.#found = this.#found.map((it) => ({ ...it, ...now.get(it.id) }));
    showEntries(this.#list, this.#found, this.#selected);
    for (const { id } of this.#found.filter((it) => this.#queued.has(it.id) && !now.has(it.id))) this.#reread(id);
    this.#queued = now;
  }

  #reread(id) {
    ownerApi.call("GET", `v1/conversations/${id}`).then(
      (state) => this.update(id, state),
      (error) => error.code === "not_found" && this.update(id, null),
    );
  }

  #search() {
    const { from, to, ...typed } = valuesOf(this.#form);
    const trimmed = Object.entries(typed).map(([name, value]) => [name, value.trim()]);
    const { user, ...filters } = Object.fromEntries(trimmed);
    // The list shows a visitor by the beginning of their id, which is among the words that are searched.
    const visitor = /^visitor [0-9a-f]+$/i.test(user);
    this.#filters = {
      ...filters,
      q: visitor ? `${filters.q} ${user}`.trim() : filters.q,
      user: !visitor && user,
      since: midnight(from, 0),
      until: midnight(to, 1),
    };
    this.#load();
  }

  async #load(after) {
    const filters = this.#filters;
    this.#more.hidden = true;
    this.#list.ariaBusy = "true";
    let page = { conversations: [], next: after };
    let note = "No conversation matches.";
    try {
      page = await ownerApi.call("GET", `v1/conversations?${query({ ...filters, after })}`);
      if (after || page.conversations.length) note = "";
    } catch (error) {
      note = error.message;
    }
    if (filters !== this.#filters) return;
    this.#found = [...(after ? this.#found : []), ...page.conversations];
    this.#next = page.next;
    showEntries(this.#list, this.#found, this.#selected);
    setText(this.#note, note);
    this.#list.ariaBusy = null;
    this.#more.hidden = !this.#next;
  }
}

/** The beginning of that day, or of a later one, by this browser's clock. */
function midnight(day, later) {
  if (!day) return null;
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.toJSON();
}

function searchForm(onSearch) {
  const text = (label, name, placeholder) => field(label, { name, placeholder, autocapitalize: "off" });
  const date = (label, name) => field(label, { name, type: "date", max: "2999-12-30" });
  const filters = [
    date("From", "from"),
    date("To", "to"),
    text("Fact", "fact", "Whole value"),
    text("User", "user", "Id or visitor"),
    text("Intent", "intent", "Name"),
    choice("Status", { name: "status", onchange: onSearch }, { "": "Any", ...STATUSES }),
  ];
  return h(
    "form.search",
    { role: "search", onsubmit: (event) => (event.preventDefault(), onSearch()) },
    field("Words", { name: "q", type: "search", maxlength: 400, placeholder: "Name, word or number" }),
    h("button.button", {}, "Search"),
    h("details", {}, h("summary", {}, "Dates and filters"), h("div.filters", {}, filters)),
  );
}
