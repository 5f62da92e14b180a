/** One person's chat, as both the page and the widget show it. */

import { Api } from "../shared/api.js";
import { Composer } from "../shared/composer.js";
import { fill, h, oncePerFrame, sync } from "../shared/dom.js";
import { avatar, button, icon, iconButton } from "../shared/icons.js";
import { say } from "../shared/text.js";
import { Transcript } from "../shared/transcript.js";
import { Address } from "./address.js";
import { History } from "./history.js";
import { draftOf, openOf, outboxOf, seenOf } from "./kept.js";
import { dropLink, linkedConversation } from "./link.js";
import { loadingBanner } from "./loading.js";
import { noticesOf } from "./notices.js";
import { Prompts } from "./prompts.js";
import { rowsOf, withPerson } from "./rows.js";
import { Thread } from "./thread.js";
import { welcome } from "./welcome.js";

export class Chat {
  thread;
  transcript;

  #profile;
  #names;
  #identity;
  #api;
  #hooks;
  #remembered;
  #history;
  #welcome;
  #composer;
  #prompts;
  #address;
  #person;
  #linkFailed = false;
  #toList = iconButton("list", say.conversations, () => this.#showHistory(true));
  #notice = h("div", { role: "alert" });
  #stage = h("div.stage");
  #closing = new AbortController();
  #redraw = oncePerFrame(() => this.#closing.signal.aborted || this.#draw());

  /**
   * `tools` go in the header. `onDraw` is called after every change, and `onInspect` with a reply's id.
   * `currentPage` gives the address of the page that the user is on, where that tells the bot something.
   */
  constructor(profile, identity, { tools, onDraw, onInspect, currentPage } = {}) {
    const { signal } = this.#closing;
    this.#profile = profile;
    this.#names = { user: say.you, assistant: profile.name };
    this.#identity = identity;
    this.#api = new Api(identity);
    this.#hooks = { onDraw, onInspect, currentPage };
    this.#remembered = openOf(identity);
    this.#composer = new Composer({
      label: say.write,
      limit: profile.max_characters,
      profile,
      files: () => this.thread.files,
      onSend: (text, attachments) => this.#send({ text, attachments }),
      onInput: (text) => draftOf(identity, this.thread.id).set(text || null),
    });
    this.#prompts = new Prompts({ send: (...answer) => this.#choose(...answer), act: (...call) => this.#act(...call) });
    this.#address = new Address({ act: (...call) => this.thread.act(...call), onDone: () => this.focus() });
    this.#person = button("quiet.small.person", [icon("person"), say.talkToPerson], () =>
      this.#act("POST", "status", { status: "waiting" }),
    );
    this.#history = new History(this.#api, identity, {
      onOpen: (id) => this.#switchTo(id),
      onDeleted: (id) => this.#deleted(id),
      onBack: () => this.#showHistory(false),
      onLoad: this.#redraw,
      signal,
    });
    const onkeydown = (event) => event.key === "Escape" && this.#escape(event);
    this.element = h("div.chat", { onkeydown }, this.#history.element, this.#layOut(tools));
    this.#composer.tray.watch(this.element);

    identity.onChange = this.#redraw;
    addEventListener("hashchange", () => this.#followLink(), { signal });
    this.#open(identity.user && this.#remembered.get());
    this.thread.resend();
    this.#history.load();
    this.#followLink();
  }

  /** Over all of the user's conversations. */
  get unread() {
    return this.#unreadElsewhere + (this.thread.reading?.unread ?? 0);
  }

  focus() {
    this.#composer.focus();
  }

  /** It has come into view. It shows what the badge has counted, beginning with the open conversation. */
  reveal() {
    const [elsewhere] = this.#history.withUnread;
    if (elsewhere && !this.thread.reading?.unread) this.#switchTo(elsewhere.id);
    else this.#showHistory(false);
  }

  close() {
    this.#closing.abort();
    this.#composer.tray.clear();
    this.thread.close();
  }

  get #unreadElsewhere() {
    return this.#history.withUnread.reduce((sum, each) => sum + each.unread, 0);
  }

  #layOut(tools) {
    const { name, handoff, email } = this.#profile;
    const header = h("div.bar", {}, this.#toList, avatar(name), h("h1.clipped", {}, name), tools);
    const small = h("div.small-print", {}, h("p", {}, say.smallPrint), handoff && this.#person);
    const foot = h("div.foot", {}, this.#prompts.element, email && this.#address.element, this.#composer.element, small);
    return h("div.talk", {}, header, loadingBanner(), this.#notice, this.#stage, foot);
  }

  #showHistory(shown) {
    this.element.classList.toggle("showing-history", shown);
    this.#redraw();
    if (!shown) return this.focus();
    this.#history.start.focus();
    this.#history.load();
  }

  #escape(event) {
    if (!this.element.classList.contains("showing-history")) return;
    event.stopPropagation();
    this.#showHistory(false);
    this.#toList.focus();
  }

  /** A new conversation begins empty, so a first message that never left goes back into the box. */
  #switchTo(id) {
    if (id !== this.thread.id) this.#open(id);
    if (id) this.thread.resend();
    else this.#composer.restore(this.thread.takeBack());
    this.#showHistory(false);
  }

  #open(id) {
    this.thread?.close();
    this.#composer.tray.clear();
    this.#remembered.set(id);
    this.thread = new Thread(this.#api, this.#identity, id, {
      onChange: this.#redraw,
      language: this.#profile.language,
      onStart: (id) => this.#remembered.set(id),
      onGone: () => this.#gone(),
    });
    const { onInspect } = this.#hooks;
    this.transcript = new Transcript({ names: this.#names, own: "user", files: this.thread.files, onInspect, onEnd: this.#redraw });
    this.#welcome = welcome(this.#profile, {
      onPersona: (name) => (this.thread.persona = name),
      onSuggestion: (text) => this.#choose(text),
    });
    this.#composer.text = draftOf(this.#identity, id).get() ?? "";
    if (!id) this.transcript.announce([]);
    this.#redraw();
  }

  #deleted(id) {
    for (const kept of [draftOf, outboxOf, seenOf]) kept(this.#identity, id).set(null);
    if (id === this.thread.id) this.#open(null);
  }

  /** It has expired or been erased. What was meant for it may mean something else in a new one, so it is not sent. */
  #gone() {
    const { id } = this.thread;
    const wasSending = this.thread.unsent.length > 0;
    const [unsent, draft] = [this.thread.takeBack(), this.#composer.text];
    this.#deleted(id);
    this.#history.forget(id);
    this.#composer.restore(draft);
    this.#composer.restore(unsent);
    if (wasSending) this.#composer.complain(say.gone);
  }

  async #followLink() {
    const id = linkedConversation();
    if (!id) return;
    const found = this.#identity.user && (await this.#api.call("GET", `v1/conversations/${id}`).catch(() => null));
    if (this.#closing.signal.aborted) return;
    this.#linkFailed = !found;
    this.#redraw();
    if (!found) return;
    dropLink();
    this.#switchTo(id);
  }

  #send(message) {
    this.#linkFailed = false;
    this.thread.send({ ...message, page: this.#hooks.currentPage?.() });
    this.transcript.toEnd();
  }

  /** The button that was pressed is about to go, so focus must move on. */
  #choose(text, answers) {
    this.#send({ text, answers });
    this.focus();
  }

  async #act(method, route, body) {
    this.#composer.complain("");
    this.transcript.toEnd();
    this.focus();
    await this.thread.act(method, route, body).catch((error) => this.#composer.complain(error.message));
  }

  #draw() {
    const focused = this.element.querySelector(".talk :focus");
    const { thread, transcript } = this;
    const state = thread.feed?.state;
    const messages = thread.feed?.ordered ?? [];
    const scene = thread.feed || thread.unsent.length ? transcript.element : this.#welcome;
    if (scene.parentNode !== this.#stage) fill(this.#stage, scene);
    const actions = {
      onEdit: (...unsent) => this.#composer.restore(...unsent),
      onRetry: () => this.focus(),
      onPick: (text) => this.#choose(text),
    };
    transcript.show(rowsOf(thread, messages, { names: this.#names, greeting: this.#profile.greeting, ...actions }));
    if (state) transcript.announce(messages);
    if (transcript.endIsInView) thread.reading?.see();
    this.#prompts.show(thread, messages);
    this.#address.show(state);
    this.#person.disabled = withPerson(state);
    this.#history.show({ ...state, id: thread.id, unread: thread.reading?.unread });
    this.#drawHeader();
    if (focused && !focused.isConnected && !this.element.matches(":focus-within")) this.focus();
    this.#hooks.onDraw?.();
  }

  #drawHeader() {
    const unread = this.#unreadElsewhere;
    this.#toList.classList.toggle("has-news", unread > 0);
    this.#toList.ariaLabel = unread ? say.conversationsUnread(unread) : say.conversations;
    const onError = (error) => this.#composer.complain(error.message);
    sync(this.#notice, noticesOf(this.#identity, { guests: this.#profile.guests, linkFailed: this.#linkFailed, onError }));
  }
}
