/** The chat as a page of its own, with the inspector beside it if one of the team is signed in. */

import { loadProfile } from "../shared/api.js";
import { fill, h } from "../shared/dom.js";
import { button, icon, iconButton } from "../shared/icons.js";
import { Inspector } from "../shared/inspector.js";
import { isSignedIn, ownerApi, signOut, watchSignOut } from "../shared/owner.js";
import { say, speak } from "../shared/text.js";
import { applyTheme } from "../shared/theme.js";
import { Chat } from "./chat.js";
import { Session } from "./session.js";

const main = document.querySelector("main");
const languages = [new URLSearchParams(location.search).get("language"), ...navigator.languages];
const profile = await loadProfile((error) => fill(main, h("p.empty", { role: "alert" }, error.message)), languages);
speak(profile, document.documentElement);
document.title = profile.name;
applyTheme(document.body, profile.color);

let chat;
const member = isSignedIn() && (await ownerApi.call("GET", "v1/session").catch(() => null));
const options = member ? addInspector() : {};
new Session(profile, showChat).identify(null);

function showChat(identity) {
  chat?.close();
  chat = identity && new Chat(profile, identity, options);
  fill(main, chat?.element ?? h("p.empty", {}, say.connecting));
  chat?.focus();
  options.onDraw?.();
}

/** Gives the options that tie a chat to it. */
function addInspector() {
  const inspector = new Inspector({ follows: true, costs: member.role === "owner" });
  const toggle = button("quiet.small", [icon("panel"), "Inspector"], () => reveal(panel.hidden));
  const close = iconButton("close", "Close the inspector", () => reveal(false));
  const panel = h(
    "aside.inspector",
    { "aria-label": "Inspector", lang: "en", dir: "ltr" },
    h("div.bar", {}, h("h2", {}, "Inspector"), close),
    h("div.inspector-body", { tabindex: 0, role: "group", "aria-label": "Inspection" }, inspector.element),
    h(
      "div.owner-links",
      {},
      "Only the team sees this.",
      h("a", { href: "console" }, "Console"),
      button("link", "Sign out", signOut),
    ),
  );
  const options = {
    tools: toggle,
    onDraw() {
      inspector.follow(chat?.thread.feed ?? null);
      mark();
    },
    onInspect(id) {
      inspector.show(chat.thread.feed, id);
      reveal(true);
    },
  };

  const mark = () => chat?.transcript.markInspected(panel.hidden ? null : inspector.replyId);

  function reveal(shown) {
    panel.hidden = !shown;
    toggle.ariaExpanded = String(shown);
    (shown ? close : toggle).focus();
    mark();
  }

  reveal(matchMedia("(min-width: 900px)").matches);
  main.after(panel);
  watchSignOut();
  return options;
}
