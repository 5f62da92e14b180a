/** The console. The fragment says what it shows: a list, a page, or a conversation's id with perhaps `/` and a message's. */

import { backoff, loadProfile, sleep } from "../shared/api.js";
import { fill, h, setText } from "../shared/dom.js";
import { avatar } from "../shared/icons.js";
import { watchSignOut } from "../shared/owner.js";
import { applyTheme } from "../shared/theme.js";
import { Alerts } from "./alerts.js";
import { answers, resumeWriting } from "./answers.js";
import { ConversationView } from "./conversation.js";
import { guidance } from "./guidance/index.js";
import { me } from "./me.js";
import { menu } from "./menu.js";
import { overview } from "./overview.js";
import { Queue } from "./queue.js";
import { review } from "./review.js";
import { Search } from "./search.js";
import { signedIn, takeLink } from "./sign-in.js";
import { team } from "./team.js";

const link = takeLink();
const main = document.querySelector("main");
const complain = (error) => fill(main, h("p.empty", { role: "alert" }, error.message));
const profile = await loadProfile(complain);
const title = (document.title = `Console · ${profile.name}`);
applyTheme(document.body, profile.color);
await signedIn(main, profile, link);
for (let failures = 0; await me.load().catch(complain); failures++) await sleep(backoff(failures));
watchSignOut();

const count = h("span.count");
const alerts = new Alerts();
const lists = { queue: new Queue(showQueue), search: new Search() };
const pages = { overview, review, answers, guidance, ...(me.isOwner && { team }) };
const names = { queue: ["Queue", count], search: "Search", overview: "Overview", review: "Review", answers: "Answers" };
if (me.mayEdit) names.guidance = "Guidance";
const tabs = Object.entries(names).map(([place, name]) => h("a", { href: `#${place}` }, name));
let listed = "queue";
/** Where Back leads from a conversation. */
let origin = "queue";
let opened;

main.before(
  h(
    "header.top",
    {},
    avatar(profile.name),
    h("h1.clipped", {}, profile.name),
    h("nav.tabs", { "aria-label": "Console" }, tabs),
    !me.account && me.nameField,
    menu(alerts),
    alerts.element,
  ),
);
const pane = h("div.pane");
const stage = h("div.workplace");
fill(main, pane, stage);
addEventListener("hashchange", route);
route();
resumeWriting(route);

function route() {
  if (location.hash.startsWith("#invite=")) return location.reload();
  takeLink();
  const place = location.hash.slice(1);
  const [, id, messageId] = /^([0-9a-f]{32})(?:\/(\d+))?$/.exec(place) ?? [];
  const [name, filters] = place.split("?");
  const page = Object.hasOwn(pages, name) && pages[name];
  const cameBack = Boolean(opened) && place === origin;
  if (Object.hasOwn(lists, place)) listed = place;
  if (!id) origin = page ? place : listed;
  for (const tab of tabs) tab.ariaCurrent = tab.hash === `#${origin.split("?")[0]}` ? "page" : null;
  main.dataset.showing = id ? "conversation" : page ? "page" : "list";
  if (lists[listed].element.parentNode !== pane) fill(pane, lists[listed].element);
  lists[listed].select(id, !id && !page && !cameBack);

  document.querySelector("dialog")?.close();
  opened?.close();
  opened = id && new ConversationView(id, profile, { messageId: Number(messageId), back: `#${origin}`, onChange: showChange });
  fill(stage, opened?.element ?? (page ? page(Object.fromEntries(new URLSearchParams(filters))) : nothingChosen()));
  opened?.focus();
}

function nothingChosen() {
  const invitation = !me.account && [" To give each operator an account of their own, go to ", h("a", { href: "#team" }, "the team’s page"), "."];
  return h("p.empty", {}, "Choose a conversation to read it and reply.", invitation);
}

/** `state` is null once the conversation has been erased. */
function showChange(id, state) {
  lists.search.update(id, state);
  lists.queue.refresh();
}

function showQueue(queue) {
  const mine = queue.held.filter(({ handoff }) => handoff.operator === me.name && handoff.unread);
  const needing = queue.waiting_total + mine.length + queue.approvals.length;
  setText(count, needing ? `${needing}` : "");
  document.title = needing ? `(${needing}) ${title}` : title;
  alerts.hear(queue, mine);
  lists.search.follow([...queue.waiting, ...queue.held]);
}
