/** The operators' console. The fragment says what it shows: a conversation's id, "search" or "overview". */

import { loadProfile } from "../shared/api.js";
import { fill, h, setText } from "../shared/dom.js";
import { avatar, button } from "../shared/icons.js";
import { signOut, watchSignOut } from "../shared/owner.js";
import { applyTheme } from "../shared/theme.js";
import { Desk } from "./desk.js";
import { Operator } from "./operator.js";
import { overview } from "./overview.js";
import { Queue } from "./queue.js";
import { Search } from "./search.js";
import { signedIn, takeCode } from "./sign-in.js";

const code = takeCode();
const main = document.querySelector("main");
const profile = await loadProfile((error) => fill(main, h("p.empty", { role: "alert" }, error.message)));
const title = (document.title = `Console · ${profile.name}`);
applyTheme(document.body, profile.color);
await signedIn(main, profile, code);
watchSignOut();

const operator = new Operator();
const waiting = h("span.count");
const lists = { queue: new Queue(showCount), search: new Search() };
const tabs = {
  queue: h("a", { href: "#queue" }, "Queue", waiting),
  search: h("a", { href: "#search" }, "Search"),
  overview: h("a", { href: "#overview" }, "Overview"),
};
let listed = "queue";
let desk;

main.before(
  h(
    "header.top",
    {},
    avatar(profile.name),
    h("h1.clipped", {}, profile.name),
    h("nav.tabs", { "aria-label": "Console" }, Object.values(tabs)),
    operator.element,
    h(
      "div.exits",
      {},
      h("a.button.quiet.small", { href: "./" }, "Open the chat"),
      button("quiet.small", "Sign out", signOut),
    ),
  ),
);
const pane = h("div.pane");
const stage = h("div.workplace");
fill(main, pane, stage);
addEventListener("hashchange", route);
route();

function route() {
  takeCode();
  const place = location.hash.slice(1);
  const id = /^[0-9a-f]{32}$/.test(place) ? place : null;
  if (Object.hasOwn(lists, place)) listed = place;
  const tab = place === "overview" ? place : listed;
  for (const [name, link] of Object.entries(tabs)) link.ariaCurrent = name === tab ? "page" : null;
  main.dataset.showing = id ? "desk" : tab === "overview" ? tab : "list";
  if (lists[listed].element.parentNode !== pane) fill(pane, lists[listed].element);
  lists[listed].select(id);

  desk?.close();
  desk = id && new Desk(id, profile, operator, { back: `#${listed}`, onStatus: () => lists.queue.refresh() });
  fill(
    stage,
    desk?.element ??
      (tab === "overview" ? overview() : h("p.empty", {}, "Choose a conversation to read it and reply.")),
  );
  desk?.focus();
}

function showCount(count) {
  setText(waiting, count ? `${count}` : "");
  document.title = count ? `(${count}) ${title}` : title;
}
