/** The model's progress, for as long as the server is still loading it. */

import { BASE, sleep } from "../shared/api.js";
import { h, setText } from "../shared/dom.js";
import { percent } from "../shared/format.js";
import { say } from "../shared/text.js";

export function loadingBanner() {
  const step = h("p", { role: "status" });
  const share = h("span");
  const bar = h("progress", { "aria-label": say.loadingModel });
  const banner = h("div.loading", { hidden: true }, step, share, bar);

  async function watch() {
    for (let health; (health = await readHealth())?.status === "loading"; await sleep(1000)) {
      banner.hidden = false;
      setText(step, health.step ?? say.gettingReady);
      setText(share, health.fraction === null ? "" : percent(health.fraction));
      if (health.fraction === null) bar.removeAttribute("value");
      else bar.value = health.fraction;
    }
    banner.remove();
  }

  watch();
  return banner;
}

/** Not through `Api`, to which a 503 is an error. */
const readHealth = () =>
  fetch(new URL("health", BASE))
    .then((response) => response.json())
    .catch(() => null);
