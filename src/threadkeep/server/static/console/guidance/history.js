/** Who published what, and going back to an earlier version. */

import { h } from "../../shared/dom.js";
import { moment } from "../../shared/format.js";
import { button } from "../../shared/icons.js";
import { ownerApi } from "../../shared/owner.js";
import { query, tell } from "../forms.js";
import { me } from "../me.js";
import { sheet } from "../sheet.js";
import { changeRow } from "./changes.js";
import { backToEditor } from "./publish.js";

/** `published` is the version that has just been published, and `before` one whose predecessors are wanted. */
export function history({ published, before }) {
  async function restore(version) {
    const done = await ownerApi.call("POST", "v1/guidance/versions", { restore: version, operator: me.signature });
    location.hash = `guidance?${query({ view: "history", published: done.version })}`;
  }

  async function load() {
    const { version: live, versions } = await ownerApi.call("GET", `v1/guidance/versions?${query({ before })}`);
    const entry = (version, about, changes = []) =>
      h(
        "section.card.whole",
        {},
        h(
          "div.ends",
          {},
          h("div", {}, h("h3", {}, `Version ${version}`), h("small", {}, about)),
          version === live ? h("span.tag.good", {}, "Live") : button("small", `Restore version ${version}`, () => restore(version).catch(tell)),
        ),
        changes.length > 0 && h("ul.cases", {}, changes.map((change) => changeRow(change))),
      );
    const told = ({ by, at, restored }) => `${restored === null ? "Published" : `Restored from version ${restored}`} by ${by} · ${moment(at)}`;
    const oldest = versions.at(-1)?.version ?? 1;
    return [
      Number(published) === live && h("p.card.whole.published", { role: "status" }, `Version ${live} is live. Customers get it from their next message on.`),
      ...versions.map((it) => entry(it.version, told(it), it.changes)),
      oldest > 1 ? h("a.button.whole", { href: `#guidance?view=history&before=${oldest}` }, "Older versions") : entry(0, "The bot before any guidance was published"),
    ];
  }
  return sheet("History", load, backToEditor);
}
