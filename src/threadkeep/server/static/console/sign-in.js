/** The ways in: a name and a password, an invitation, the owner's key, or the one-time link that the server prints. */

import { fill, h, setText } from "../shared/dom.js";
import { avatar } from "../shared/icons.js";
import { hasEnded, isSignedIn, signIn, signInAs } from "../shared/owner.js";
import { field, valuesOf } from "./forms.js";

const ENDED = "Your session has ended, as it does after twelve hours or a change of password. Sign in again to go on with what you were writing.";

/** What a sign-in link or an invitation carries, which is taken out of the address and the history. */
export function takeLink() {
  const link = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!link.signin && !link.invite) return null;
  history.replaceState(null, "", location.pathname);
  return link;
}

/** Resolves once someone is signed in, asking if it has to. */
export function signedIn(parent, profile, link) {
  return new Promise((resolve) => {
    const problem = h("p.problem", { role: "alert" });

    function show(title, action, fields, attempt) {
      const onsubmit = (event) => {
        event.preventDefault();
        attempt(valuesOf(event.target)).then(resolve, (error) => setText(problem, error.message));
      };
      const parts = [avatar(profile.name), h("h1", { dir: "auto" }, title), fields, problem];
      fill(parent, h("form.sign-in", { onsubmit }, ...parts, h("button.button.primary", {}, action)));
      parent.querySelector("input:not([readonly])").focus();
    }

    function ask(reason) {
      if (isSignedIn()) return resolve();
      show("Sign in to the console", "Sign in", signInFields(), async ({ name, password, key }) => {
        if (password && name.trim()) return signInAs(name, password);
        if (key.trim()) return signIn(key);
        throw new Error("Enter your name and password, or the owner’s key.");
      });
      setText(problem, reason);
    }

    function follow({ signin, invite, name = "" }) {
      if (signin) return signIn(signin).then(resolve, (error) => ask(error.message));
      show(`Welcome, ${name}`, "Join the team", invitationFields(name), ({ password }) => signInAs(name, password, invite));
    }

    // Pasting a link over this page changes only the fragment, which loads nothing.
    addEventListener("hashchange", () => problem.isConnected && (link = takeLink()) && follow(link));
    if (link) follow(link);
    else ask(hasEnded() ? ENDED : "");
  });
}

const signInFields = () => [
  field("Name", { name: "name", autocomplete: "username", autocapitalize: "words" }),
  field("Password", { name: "password", type: "password", autocomplete: "current-password" }),
  h("p.or", {}, "or, if you run this bot"),
  field("Owner’s key", { name: "key", type: "password", autocomplete: "off" }),
];

const invitationFields = (name) => [
  h("p.muted", {}, "Choose a password of at least 10 characters. You will sign in with it and this name."),
  isSignedIn() && h("p.muted", {}, "Someone is signed in to this browser. You will take their place, in all its tabs."),
  field("Name", { name: "name", value: name, readonly: true, autocomplete: "username" }),
  field("Password", { name: "password", type: "password", required: true, minlength: 10, autocomplete: "new-password" }),
];
