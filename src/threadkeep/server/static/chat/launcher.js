/** The chat in a corner of someone else's page. */

import { BASE, loadProfile } from "../shared/api.js";
import { fill, h, setText } from "../shared/dom.js";
import { icon, iconButton } from "../shared/icons.js";
import { stored } from "../shared/storage.js";
import { applyTheme } from "../shared/theme.js";
import { Chat } from "./chat.js";
import { Customer, Visitor } from "./identity.js";

const SHEETS = ["shared/base.css", "shared/transcript.css", "chat/chat.css", "chat/launcher.css"];

let widget;

/** A page that adds the tag again, as a single-page app may, gets the same widget under the new tag's token. */
export async function mountWidget(script) {
  widget ??= Promise.all([loadProfile(), styledRoot()]).then(([profile, root]) => new Widget(profile, root));
  (await widget).obey(script);
}

async function styledRoot() {
  if (!document.body) await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  const root = document.body.appendChild(h("threadkeep-chat")).attachShadow({ mode: "open" });
  const load = (sheet) =>
    new Promise((onload, onerror) =>
      root.append(h("link", { rel: "stylesheet", href: new URL(`static/${sheet}`, BASE), onload, onerror })),
    );
  await Promise.all(SHEETS.map(load));
  return root;
}

class Widget {
  #profile;
  #script;
  #scope;
  #chat;
  #panel;
  #badge = h("span.unread", { hidden: true });
  #launcher = h(
    "button.launcher",
    { type: "button", onclick: () => this.#toggle() },
    icon("chat"),
    icon("close"),
    this.#badge,
  );
  #wasOpen = stored("open");
  #observer = new MutationObserver(() => this.#identify());

  constructor(profile, root) {
    this.#profile = profile;
    this.#panel = h("div.panel", { role: "dialog", "aria-label": profile.name });
    // On a phone it covers the page, so there it opens only when asked.
    this.#panel.hidden = !(this.#wasOpen.get() && matchMedia("(min-width: 521px)").matches);
    const app = h("div.app.widget", { lang: "en" }, this.#panel, this.#launcher);
    // The host's keyboard shortcuts cannot see that the target is a text box.
    for (const type of ["keydown", "keypress", "keyup"]) app.addEventListener(type, (event) => event.stopPropagation());
    app.addEventListener(
      "keydown",
      (event) => event.key === "Escape" && !event.isComposing && !this.#panel.hidden && this.#toggle(),
    );
    root.append(applyTheme(app, profile.color));
  }

  obey(script) {
    this.#script = script;
    this.#observer.observe(script, { attributeFilter: ["data-token"] });
    this.#identify();
  }

  #identify() {
    const token = () => this.#script.dataset.token;
    const identity = token() ? new Customer(token) : new Visitor();
    if (identity.scope === this.#scope) return this.#chat.thread.feed?.reconnect();
    this.#scope = identity.scope;
    this.#chat?.close();
    const tools = iconButton("close", "Close the chat", () => this.#toggle());
    this.#chat = new Chat(this.#profile, identity, { tools, onDraw: () => this.#drawLauncher() });
    fill(this.#panel, this.#chat.element);
    this.#drawLauncher();
  }

  #toggle() {
    const open = this.#panel.hidden;
    this.#panel.hidden = !open;
    this.#wasOpen.set(open);
    this.#drawLauncher();
    (open ? this.#chat : this.#launcher).focus();
  }

  #drawLauncher() {
    const unread = this.#unread();
    this.#badge.hidden = !unread;
    setText(this.#badge, unread > 9 ? "9+" : `${unread}`);
    this.#launcher.ariaExpanded = String(!this.#panel.hidden);
    this.#launcher.ariaLabel = `Chat with ${this.#profile.name}${unread ? `, ${unread} unread` : ""}`;
  }

  #unread() {
    const { feed } = this.#chat.thread;
    if (!feed?.state) return 0;
    const read = stored(`${this.#scope} read`);
    const { id, through } = read.get() ?? {};
    const fresh = feed.ordered.filter((message) => message.role !== "user" && (id !== feed.id || message.id > through));
    if (this.#panel.hidden) return fresh.length;
    if (fresh.length) read.set({ id: feed.id, through: fresh.at(-1).id });
    return 0;
  }
}
