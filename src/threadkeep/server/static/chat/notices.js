/** What stands above the transcript: why to sign in, and whether what a visitor left here is the user's. */

import { h } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { button } from "../shared/icons.js";
import { say } from "../shared/text.js";

/** As `sync` takes them. `guests` says whether the bot serves any. */
export function noticesOf(identity, { guests, linkFailed, onError }) {
  if (identity.unclaimed) return [["unclaimed", () => claimNotice(identity, onError)]];
  const text = say[`signIn_${identity.notice}`] ?? (linkFailed && say.linkNotHere);
  const choice = identity.mustSignIn && guests && button("small", say.continueAsGuest, () => identity.continueAsGuest());
  return [text && [text, () => h("div.notice", {}, h("p", {}, text), choice)]];
}

/** It quotes nothing, since the words may be someone else's. */
function claimNotice(identity, onError) {
  const { at } = identity.unclaimed;
  const answer = (label, isTheirs) => button("small", label, () => identity.claim(isTheirs).catch(onError));
  return h(
    "div.notice.claim",
    {},
    h("p", {}, say.guestWrote, at && h("small", {}, h("bdi", {}, moment(at)))),
    h("div", {}, answer(say.addToAccount, true), answer(say.notMine, false)),
  );
}
