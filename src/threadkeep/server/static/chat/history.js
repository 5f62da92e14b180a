/** The user's conversations, to resume or delete. */

import { h, setText, sync } from "../shared/dom.js";
import { moment, titleOf } from "../shared/format.js";
import { button, icon, iconButton } from "../shared/icons.js";

export class History {
  #list = h("ul.entries");
  #note = h("p.empty", { role: "status" });
  #more = button("quiet.small", "Show more", () => this.load(this.#next));
  #known = new Map();
  #next = null;
  #current;
  #confirming;
  #api;
  #actions;

  /** `onOpen` gets a conversation's id, or null for a new one. */
  constructor(api, { onOpen, onDeleted, onBack }) {
    this.#api = api;
    this.#actions = { onOpen, onDeleted };
    this.#more.hidden = true;
    this.start = button("outline", [icon("plus"), "New conversation"], () => onOpen(null));
    this.element = h(
      "nav.history",
      { "aria-label": "Conversations" },
      h("div.bar", {}, iconButton("back", "Back to the chat", onBack), h("h2", {}, "Conversations")),
      this.start,
      h("div.history-list", {}, this.#list, this.#note, this.#more),
    );
  }

  async load(after) {
    try {
      const page = await this.#api.call("GET", `v1/conversations${after ? `?after=${after}` : ""}`);
      if (!after) this.#known.clear();
      for (const conversation of page.conversations) this.#known.set(conversation.id, conversation);
      this.#next = page.next;
      this.show(this.#current);
    } catch (error) {
      setText(this.#note, error.message);
    }
  }

  /** `current` is the open conversation, which is fresher than the list. */
  show(current) {
    this.#current = current;
    if (current) this.#known.set(current.id, current);
    const entries = [...this.#known.values()].sort((a, b) => new Date(b.created_at) - new Date(a.created_at));
    sync(
      this.#list,
      entries.map((each) => this.#entry(each)),
    );
    for (const open of this.#list.querySelectorAll(".entry"))
      open.ariaCurrent = open.dataset.id === current?.id ? "true" : null;
    setText(this.#note, entries.length ? "" : "Your conversations will appear here.");
    this.#more.hidden = !this.#next;
  }

  forget(id) {
    this.#known.delete(id);
    this.show(this.#current?.id === id ? null : this.#current);
  }

  #entry(conversation) {
    const { id, created_at } = conversation;
    const title = titleOf(conversation);
    if (id === this.#confirming) {
      const buttons = [
        button("danger.small", "Delete", () => this.#delete(id)),
        button("small.keep", "Keep", () => this.#confirm(null)),
      ];
      return [`confirm ${id}`, () => h("li.confirm", {}, h("p", {}, `Delete “${title}” for good?`), buttons)];
    }
    const open = { type: "button", "data-id": id, onclick: () => this.#actions.onOpen(id) };
    const entry = h(
      "button.entry",
      open,
      h("span.clipped", { dir: "auto" }, title),
      h("small", {}, moment(created_at)),
    );
    return [
      `${id} ${title}`,
      () =>
        h(
          "li",
          {},
          entry,
          iconButton("trash", `Delete ${title}`, () => this.#confirm(id)),
        ),
    ];
  }

  #confirm(id) {
    const before = this.#confirming;
    this.#confirming = id;
    this.show(this.#current);
    this.#list.querySelector(id ? ".keep" : `[data-id="${before}"]`).focus();
  }

  async #delete(id) {
    try {
      await this.#api.call("DELETE", `v1/conversations/${id}`);
    } catch (error) {
      if (error.code !== "not_found") return setText(this.#note, error.message);
    }
    this.#actions.onDeleted(id);
    this.forget(id);
    this.start.focus();
  }
}
