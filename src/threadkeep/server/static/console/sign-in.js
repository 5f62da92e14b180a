/** The way in: the owner's key, or the one-time link that the server prints. */

import { fill, h, setText } from "../shared/dom.js";
import { avatar } from "../shared/icons.js";
import { isSignedIn, signIn } from "../shared/owner.js";

/** The code of a sign-in link, which is taken out of the address and the history. */
export function takeCode() {
  const code = new URLSearchParams(location.hash.slice(1)).get("signin");
  if (code) history.replaceState(null, "", location.pathname);
  return code;
}

/** Resolves once the owner is signed in, asking for their key if it has to. */
export function signedIn(parent, profile, code) {
  return new Promise((resolve) => {
    const key = h("input.field", { type: "password", required: true, autocomplete: "current-password" });
    const problem = h("p.problem", { role: "alert" });
    const form = h(
      "form.sign-in",
      { onsubmit: (event) => (event.preventDefault(), attempt(key.value.trim())) },
      avatar(profile.name),
      h("h1", {}, "Sign in to the console"),
      h("p.muted", {}, "Use the owner’s key, or open the one-time link that the server printed when it started."),
      h("label.labelled", {}, "Owner’s key", key),
      problem,
      h("button.button.primary", {}, "Sign in"),
    );

    function ask(reason) {
      if (isSignedIn()) return resolve();
      if (!form.isConnected) fill(parent, form);
      setText(problem, reason);
      key.focus();
    }

    const attempt = (secret) => signIn(secret).then(resolve, (error) => ask(error.message));

    // Pasting the link over this page changes only the fragment, which loads nothing.
    addEventListener("hashchange", () => form.isConnected && (code = takeCode()) && attempt(code));
    if (code) attempt(code);
    else ask("");
  });
}
