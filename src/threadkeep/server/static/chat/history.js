/** The user's conversations, to resume or delete, with a mark on those that have something unread or unsent. */

import { h, setText, sync } from "../shared/dom.js";
import { moment, titleOf } from "../shared/format.js";
import { button, icon, iconButton } from "../shared/icons.js";
import { say } from "../shared/text.js";
import { outboxOf, seenOf } from "./kept.js";
import { expectsWord } from "./rows.js";

/** How often to look for replies in other conversations: when one is expected, and otherwise. */
const [EXPECTANT_MS, IDLE_MS] = [4000, 15_000];

export class History {
  #list = h("ul.entries");
  #note = h("p.empty", { role: "status" });
  #more = button("quiet.small", say.showMore, () => this.load(this.#next));
  #known = new Map();
  #next = null;
  #problem = "";
  #loadedAt = 0;
  #current;
  #confirming;
  #api;
  #identity;
  #actions;

  /** `onOpen` gets a conversation's id, or null for a new one. */
  constructor(api, identity, { onOpen, onDeleted, onBack, onLoad, signal }) {
    this.#api = api;
    this.#identity = identity;
    this.#actions = { onOpen, onDeleted, onLoad };
    this.start = button("outline", [icon("plus"), say.newConversation], () => onOpen(null));
    this.element = h(
      "nav.history",
      { "aria-label": say.conversations },
      h("div.bar", {}, iconButton("back", say.backToChat, onBack), h("h1", {}, say.conversations)),
      this.start,
      h("div.history-list", {}, this.#list, this.#note, this.#more),
    );
    const timer = setInterval(() => this.#isStale() && this.load(), 1000);
    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", () => document.hidden || this.load(), { signal });
    identity.watch("conversation", () => (this.#loadedAt = 0), signal); // Another tab may have begun one.
    identity.watch("seen ", onLoad, signal);
  }

  /** The conversations other than the open one that have unread messages, latest first. */
  get withUnread() {
    const others = this.#others.map((each) => ({ ...each, unread: this.#unreadIn(each) }));
    return others.filter((each) => each.unread).sort(newestBy("updated_at"));
  }

  async load(after) {
    if (!this.#identity.user) return;
    this.#loadedAt = Date.now();
    try {
      const { conversations, next } = await this.#api.call("GET", `v1/conversations${after ? `?after=${after}` : ""}`);
      const older = (each) => next && newestBy("created_at")(each, conversations.at(-1)) > 0;
      const kept = [...this.#known.values()].filter((each) => after || older(each));
      if (after || !kept.length) this.#next = next;
      this.#known = new Map([...kept, ...conversations].map((each) => [each.id, each]));
      this.#problem = "";
    } catch (error) {
      this.#problem = error.message;
    }
    this.#actions.onLoad();
  }

  /** `current` is the open conversation, which is fresher than the list. Its id is null until it has begun. */
  show(current) {
    this.#current = current;
    if (current.created_at) this.#known.set(current.id, current);
    const conversations = [{ id: null }, ...[...this.#known.values()].sort(newestBy("created_at"))];
    const entries = conversations.map((each) => this.#entry(each)).filter(Boolean);
    const focused = this.#list.querySelector(".entry:focus")?.dataset.id;
    sync(this.#list, entries);
    for (const open of this.#list.querySelectorAll(".entry")) {
      open.ariaCurrent = open.dataset.id === current.id ? "true" : null;
      if (open.dataset.id === focused) open.focus();
    }
    setText(this.#note, this.#problem || (entries.length ? "" : say.noConversations));
    this.#more.hidden = !this.#next;
  }

  forget(id) {
    this.#known.delete(id);
    this.show(this.#current.id === id ? { id: null } : this.#current);
  }

  get #others() {
    return [...this.#known.values()].filter(({ id }) => id !== this.#current?.id);
  }

  #unreadIn({ id, unread, last_id }) {
    return unread && Math.max(0, Math.min(unread, last_id - seenOf(this.#identity, id).get()));
  }

  /** An account may begin a conversation on another device. A guest has only those that this browser knows. */
  #isStale() {
    if (document.hidden || !(this.#identity.account || this.#others.length || !this.#loadedAt)) return false;
    const expectant = this.#others.some((each) => expectsWord(each) || each.pending.length);
    return Date.now() - this.#loadedAt > (expectant ? EXPECTANT_MS : IDLE_MS);
  }

  #entry(conversation) {
    const { id, created_at, last_id } = conversation;
    const unread = this.#unreadIn(conversation);
    const [unsent] = id === this.#current.id ? [] : (outboxOf(this.#identity, id).get() ?? []);
    if (!last_id && !unsent) return null;
    const title = last_id ? titleOf(conversation) : unsent.text.slice(0, 80);
    if (id && id === this.#confirming) return [`confirm ${id}`, () => this.#confirmation(id, title)];
    const mark = unread ? h("span.tag.news", {}, say.unread(unread)) : unsent && h("span.tag.warning", {}, say.unsent);
    const open = h(
      "button.entry",
      { type: "button", "data-id": id ?? "new", onclick: () => this.#actions.onOpen(id) },
      h("span.clipped", { dir: "auto" }, title),
      h("span.entry-notes", {}, id && h("small", {}, moment(created_at)), mark),
    );
    const remove = id && iconButton("trash", say.deleteNamed(title), () => this.#confirm(id));
    return [`${id} ${title} ${mark?.textContent}`, () => h("li", {}, open, remove)];
  }

  #confirmation(id, title) {
    return h(
      "li.confirm",
      {},
      h("p", {}, say.confirmDelete(title)),
      button("danger.small", say.delete, () => this.#delete(id)),
      button("small.keep", say.keep, () => this.#confirm(null)),
    );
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
      if (error.code !== "not_found") return setText(this.#note, (this.#problem = error.message));
    }
    this.#actions.onDeleted(id);
    this.forget(id);
    this.start.focus();
  }
}

const newestBy = (field) => (a, b) => new Date(b[field]) - new Date(a[field]);
