/** Living in someone else's page: a place for the widget that the page's layout cannot move, and the script's tag. */

import { backoff, sleep } from "../shared/api.js";
import { h } from "../shared/dom.js";

const SHEETS = ["shared/base.css", "shared/transcript.css", "chat/chat.css", "chat/launcher.css"];
/** What templates print for a variable that has no value. */
const NO_TOKEN = /^(?:|none|null|nil|undefined|false)$/i;

export const asToken = (value) => (NO_TOKEN.test(`${value}`.trim()) ? null : `${value}`.trim());

/** It stands beside `body`, so that body's grid, transform or replacement does not touch it. */
export async function styledRoot() {
  if (document.readyState === "loading") await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  const host = h("threadkeep-chat");
  const root = host.attachShadow({ mode: "open" });
  const attach = () => host.isConnected || document.documentElement?.append(host);
  new MutationObserver(attach).observe(document, { childList: true, subtree: true });
  attach();
  await Promise.all(SHEETS.map((sheet) => addSheet(root, sheet)));
  return root;
}

/** Each link keeps its place, and so its rank in the cascade, and loads again whenever it fails. */
function addSheet(root, sheet) {
  let failures = 0;
  return new Promise((onload) => {
    const onerror = async ({ target }) => {
      await sleep(backoff(failures++));
      target.replaceWith(link());
    };
    const link = () => h("link", { rel: "stylesheet", href: new URL(`../${sheet}`, import.meta.url), onload, onerror });
    root.append(link());
  });
}

/** Follows the token on the widget's tag, or on one that takes its place. A page without the tag has no token. */
export class Tag {
  token;
  #script;
  #onToken;

  constructor(script, onToken) {
    this.#script = script;
    this.#onToken = onToken;
    this.token = this.#read();
    const changes = { childList: true, subtree: true, attributeFilter: ["data-token"] };
    new MutationObserver(() => this.follow(this.#script)).observe(document, changes);
  }

  follow(script) {
    this.#script = script;
    const token = this.#read();
    if (token !== this.token) this.#onToken((this.token = token));
  }

  #read() {
    const { isConnected, src } = this.#script;
    if (!isConnected) this.#script = [...document.scripts].findLast((each) => each.src === src) ?? this.#script;
    return this.#script.isConnected ? asToken(this.#script.dataset.token) : null;
  }
}
