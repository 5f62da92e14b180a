/** The chat in a corner of someone else's page. */

import { loadProfile } from "../shared/api.js";
import { fill, h, setText } from "../shared/dom.js";
import { icon, iconButton } from "../shared/icons.js";
import { stored } from "../shared/storage.js";
import { say, speak } from "../shared/text.js";
import { applyTheme } from "../shared/theme.js";
import { Chat } from "./chat.js";
import { asToken, styledRoot, Tag } from "./host.js";
import { linkedConversation } from "./link.js";
import { Session } from "./session.js";

let mounting;

/** A query or a fragment can hold a secret, so neither is sent. */
const currentPage = () => location.origin + location.pathname;

/** A page that adds the tag again, as a single-page app may, gets the same widget under the new tag's token. */
export async function mountWidget(script) {
  const languages = [script.dataset.language, document.documentElement.lang, ...navigator.languages];
  mounting ??= Promise.all([loadProfile(null, languages), styledRoot()]).then((both) => new Widget(...both, script));
  const widget = await mounting;
  widget.tag.follow(script);
  return widget;
}

class Widget {
  tag;

  #profile;
  #root;
  #session;
  #chat;
  #panel;
  #wantsFocus = false;
  #badge = h("span.unread", { hidden: true });
  #launcher = h(
    "button.launcher",
    { type: "button", onclick: () => (this.#panel.hidden ? this.open() : this.close()) },
    icon("chat"),
    icon("close"),
    this.#badge,
  );
  #wasOpen = stored("open");

  constructor(profile, root, script) {
    this.#profile = profile;
    this.#root = root;
    this.#panel = h("div.panel", { role: "dialog", tabindex: -1, "aria-label": profile.name });
    // On a phone it covers the page, so there it opens only when asked.
    this.#panel.hidden = !(linkedConversation() || (this.#wasOpen.get() && matchMedia("(min-width: 521px)").matches));
    addEventListener("hashchange", () => linkedConversation() && this.open());
    const app = h("div.app.widget", {}, this.#panel, this.#launcher);
    speak(profile, app);
    // The host's keyboard shortcuts cannot see that the target is a text box.
    for (const type of ["keydown", "keypress", "keyup"]) app.addEventListener(type, (event) => event.stopPropagation());
    app.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && this.close());
    root.append(applyTheme(app, profile.color));

    this.#session = new Session(profile, (identity) => this.#showChat(identity));
    this.tag = new Tag(script, (token) => this.identify(token));
    const wentBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
    this.#session.identify(this.tag.token, { fresh: !wentBack });
    this.#showChat(null);
  }

  open() {
    this.#setOpen(true);
    this.#wantsFocus = !this.#chat;
    this.#chat?.reveal();
  }

  close() {
    const hadFocus = this.#root.activeElement;
    this.#setOpen(false);
    if (hadFocus) this.#launcher.focus();
  }

  identify(token) {
    return this.#session.identify(asToken(token));
  }

  signOut() {
    return this.#session.signOut();
  }

  #showChat(identity) {
    this.#wantsFocus ||= this.#panel.contains(this.#root.activeElement);
    this.#chat?.close();
    const tools = iconButton("close", say.closeChat, () => this.close());
    this.#chat = identity && new Chat(this.#profile, identity, { tools, currentPage, onDraw: () => this.#drawLauncher() });
    const waiting = () => [h("div.bar", {}, h("h1.clipped", {}, this.#profile.name), tools), h("p.empty", {}, say.connecting)];
    fill(this.#panel, this.#chat?.element ?? waiting());
    if (this.#chat && this.#wantsFocus && !this.#panel.hidden) this.open();
    this.#drawLauncher();
  }

  #setOpen(open) {
    this.#panel.hidden = !open;
    this.#wasOpen.set(open);
    this.#drawLauncher();
  }

  #drawLauncher() {
    const unread = this.#panel.hidden ? (this.#chat?.unread ?? 0) : 0;
    this.#badge.hidden = !unread;
    setText(this.#badge, unread > 9 ? "9+" : `${unread}`);
    this.#launcher.ariaExpanded = String(!this.#panel.hidden);
    this.#launcher.ariaLabel = say.chatWith(this.#profile.name) + (unread ? say.andUnread(unread) : "");
  }
}
